// Runs beside the TypeScript compiler, in a context of its own. See spwn/engine/compiler.py.

function transpileJson(sourceJson) {
  const { outputText, sourceMapText, diagnostics } = transpileModule(JSON.parse(sourceJson), {
    fileName: "module.ts",
    reportDiagnostics: true,
    compilerOptions: {
      // Not ESNext, which would leave decorators and `accessor` for QuickJS, and it has neither.
      target: ScriptTarget.ES2022,
      module: ModuleKind.ESNext,
      newLine: NewLineKind.LineFeed,
      removeComments: true,
      sourceMap: true,
    },
  });
  const [first] = diagnostics;
  if (!first) return JSON.stringify([outputText, JSON.parse(sourceMapText).mappings, null]);
  const { line, character } = getLineAndCharacterOfPosition(first.file, first.start);
  const message = flattenDiagnosticMessageText(first.messageText, " ");
  return JSON.stringify(["", "", `${line + 1}:${character + 1}: ${message}`]);
}
