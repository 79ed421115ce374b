"""The declarations, starters, examples and the docs' samples all type-check, and describe the real runtime."""

import json
import re
import shutil
import subprocess

from tests.support.project import NODE_PROGRAMS, ROOT

# Every name that the original API exports, which workflows written for it may import.
TYPE_NAMES = "WorkflowMain, WorkflowMeta, WorkflowInput, Spwn, ExecResult, Session, TurnResult, SessionStatus, TranscriptTurn, SpwnEvents, SessionEvent, HookPrompt, HookPromptHandler, CreateSessionOptions, SessionMergeStatus, SyncOutcome, VerifyOutcome"

SHAPES = """
    const names = (object) => [object, Object.getPrototypeOf(object)]
      .filter((each) => each !== Object.prototype)
      .flatMap(Object.getOwnPropertyNames)
      .filter((name) => name !== "constructor");
    const session = await spwn.sessions.create();
    const checked = await spwn.agents.run({ prompt: "say 1;", schema: {} });
    const found = {
      Spwn: spwn,
      Session: session,
      ExecResult: await spwn.exec("true"),
      AgentInfo: (await spwn.agents.list())[0],
      'Omit<FinishedTurn, "blocked">': await session.prompt("say 1;", { schema: {} }),
      'Omit<BlockedTurn, "text" | "value">': await session.prompt("ask to go on"),
      SessionMergeStatus: await session.mergeStatus(),
      VerifyOutcome: await session.verifyMerge(),
      TranscriptTurn: (await session.transcript())[0],
      AgentRunResult: checked,
      Report: checked.report,
      ReportItem: checked.report.items[0],
      Attempt: checked.attempts[0],
    };
    for (const part of ["project", "workflow", "state", "fs", "github", "sessions", "agents"]) found[`Spwn["${part}"]`] = spwn[part];
    return Object.entries(found).map(([type, object]) => [type, names(object)]);
"""


def type_check(folder, files):
    shutil.copytree(ROOT / "stubs", folder, dirs_exist_ok=True)
    (folder / "node_modules").symlink_to(ROOT / "tests/npm/node_modules")
    for name, text in files.items():
        (folder / name).write_text(text)
    command = [shutil.which("node"), NODE_PROGRAMS / "tsc", "--strict", "-p", folder]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_starters_examples_and_samples_pass_tsc(tmp_path):
    workflows = [*(ROOT / "examples").rglob("*.ts"), *(ROOT / ".spwn").rglob("*.ts")]
    workflows = [path for path in workflows if path.parent.name != "programs"]  # which are for Node
    files = {f"example-{n}-{path.name}": path.read_text() for n, path in enumerate(workflows)}
    for page in [ROOT / "README.md", ROOT / "stubs" / "AGENTS.md", *(ROOT / "docs").glob("*.md")]:
        for n, sample in enumerate(re.findall(r"```ts\n(.*?)```", page.read_text(), re.DOTALL)):
            context = 'declare const spwn: import("./spwn").Spwn, session: import("./spwn").Session;\nexport {};\n'
            files[f"{page.parent.name}-{page.stem}-{n}.ts"] = (
                sample if "export default" in sample or "spwn:test" in sample else context + sample
            )
    assert len(files) > 5
    type_check(tmp_path, {**files, "names.ts": f'export type {{ {TYPE_NAMES} }} from "./spwn";'})


def test_step_wait_and_ask_have_their_types(tmp_path):
    typed = """
        import type { Spwn } from "./spwn";
        export default async function main(spwn: Spwn<{ pushed: { sha: string }; closed: null }>) {
          const made: { at: string; n: number[] } = await spwn.step("a", async () => ({ at: new Date(), n: [1] }));
          const event = await spwn.wait("b");
          const sha: string = event.name === "pushed" ? event.data.sha : "";
          const answer: "yes" | "no" | null = await spwn.ask("c", "Go?", { options: ["yes", "no"] });
          // @ts-expect-error: it can time out
          (await spwn.wait("d", { events: ["pushed"], timeoutMs: 1 })).data;
          // @ts-expect-error: there is no such event
          await spwn.wait("e", { events: ["opened"] });
          // @ts-expect-error: a recorded response has no methods
          (await spwn.step("f", () => spwn.fetch("/"))).json();
        }
    """
    type_check(tmp_path, {"typed.ts": typed})


def test_the_inputs_are_inferred_from_meta(tmp_path):
    typed = """
        import type { InputsOf, Spwn, WorkflowMeta } from "./spwn";
        export const meta = {
          inputs: {
            repos: { type: "list", required: true }, note: {}, tries: { default: 3 }, dry: { default: false },
            limit: { type: "number" }, level: { choices: ["low", "high"], default: "low" },
            labels: { type: "list", choices: ["bug", "ci"] }, json: { default: { paths: ["a"] } },
          },
          permissions: { projects: ["../api"] },
        } as const satisfies WorkflowMeta;
        type Wanted = {
          repos: string[]; note?: string; tries: number; dry: boolean; limit?: number; level: "low" | "high";
          labels?: ("bug" | "ci")[]; json: { paths: string[] };
        };
        export default async function main(spwn: Spwn, inputs: InputsOf<typeof meta>) {
          const wanted: Wanted = inputs, back: typeof inputs = wanted;
          // @ts-expect-error: it is not declared
          inputs.other;
          // @ts-expect-error: it is not `any`
          inputs.tries satisfies string;
          const { n }: { n: number } = await spwn.call<{ n: number }>("child", inputs, { key: 1, project: "../api" });
          // @ts-expect-error: there is no such option
          await spwn.call("child", {}, { repo: "../api" });
        }
    """
    type_check(tmp_path, {"typed.ts": typed})


def test_a_tools_input_and_a_turns_value_are_typed_by_their_schemas(tmp_path):
    typed = """
        import { z } from "zod";
        import type { Spwn } from "./spwn";
        export default async function main(spwn: Spwn) {
          const schema = z.object({ count: z.number().default(1) });
          const session = await spwn.sessions.create({ title: "T", onPermission: ({ paths }) => (paths?.length ? "deny" : null), tools: {
            typed: { description: "", schema, run: ({ count }, { session }) => count.toFixed() + session.id },
            // @ts-expect-error: it is a number
            wrong: { description: "", schema, run: ({ count }) => count.trim() },
            loose: { description: "", schema: { type: "object" }, run: (input) => input.anything },
            bare: { description: "", run: (input) => input.anything },
          } });
          const turn = await session.prompt("", { schema }), ran = await spwn.agents.run("", { schema });
          const counts: number[] = [turn.value!.count, ran.value!.count];
          // @ts-expect-error: it is not `any`
          turn.value!.other;
          // @ts-expect-error: nor is this
          (await spwn.agents.run({ prompt: "", schema })).value!.other;
          (await session.prompt("", { schema: { type: "object" } })).value.anything;
          // @ts-expect-error: there is no such option
          await spwn.sessions.create({ titel: "T" });
        }
    """
    type_check(tmp_path, {"typed.ts": typed})


def test_the_declarations_and_the_runtime_have_the_same_members(spwn, tmp_path):
    """A `Record` of a type's keys is an error both with a key missing and with one too many."""
    shapes = spwn.result(SHAPES)
    imported = {name for kind, _ in shapes for name in re.findall(r"\b[A-Z]\w+", kind)} - {"Omit"}
    lines = [f'import type {{ {", ".join(imported)} }} from "./spwn";']
    for n, (kind, names) in enumerate(shapes):
        lines.append(f"const shape{n}: Record<keyof {kind}, 1> = {json.dumps(dict.fromkeys(names, 1))};")
    type_check(tmp_path / "check", {"shapes.ts": "\n".join(lines)})


def test_every_error_code_in_the_source_is_declared():
    source = "".join(path.read_text() for path in (ROOT / "spwn").rglob("*.py"))
    raised = set(re.findall(r'SpwnError\(\s*"([a-z-]+)"', source)) - {"outdated"}  # which only the transport sees
    declaration = re.search(r"type ErrorCode =(.*?);", (ROOT / "stubs" / "spwn.d.ts").read_text(), re.DOTALL)[1]
    assert raised <= set(re.findall(r'"([a-z-]+)"', declaration))
