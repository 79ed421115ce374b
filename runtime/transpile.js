// Runs beside the TypeScript compiler, in a context of its own. See spwn/engine/typescript.py.

function transpile(sourceJson) {
  const { outputText, sourceMapText, diagnostics } = ts.transpileModule(JSON.parse(sourceJson), {
    fileName: "module.ts",
    reportDiagnostics: true,
    compilerOptions: {
      // Not ESNext, which would leave decorators and `accessor` for QuickJS, and it has neither.
      target: ts.ScriptTarget.ES2022,
      module: ts.ModuleKind.ESNext,
      newLine: ts.NewLineKind.LineFeed,
      removeComments: true,
      sourceMap: true,
    },
  });
  const [first] = diagnostics;
  if (!first) return JSON.stringify([outputText, JSON.parse(sourceMapText).mappings, null]);
  const { line, character } = first.file.getLineAndCharacterOfPosition(first.start);
  const message = ts.flattenDiagnosticMessageText(first.messageText, " ");
  return JSON.stringify(["", "", `${line + 1}:${character + 1}: ${message}`]);
}
