"""The whole job: issues from GitHub, a session each, and the real Claude Code adapter doing the work."""

from tests.support.loopback import Reply
from tests.support.mock_model import script
from tests.support.real_agents import Claude

TRIAGE = """
    import type { Spwn, WorkflowMeta } from "./spwn";

    export const meta: WorkflowMeta = { inputs: { repo: { required: true } } };

    interface Issue { number: number; title: string; body: string }

    export default async function main(spwn: Spwn, { repo }: { repo: string }) {
      const issues = await spwn.github.rest<Issue[]>("GET", `/repos/${repo}/issues`);
      for (const { number, title, body } of issues) {
        if (await spwn.sessions.find(`#${number}`)) continue;
        const session = await spwn.sessions.create({ key: `#${number}`, title, prompt: body });
        const turn = await session.waitForTurn();
        spwn.log(`#${number}:`, turn.blocked ? turn.status : turn.text);
      }
    }
"""


def fix(name):
    return script({"tool": "Write", "input": {"file_path": name, "content": "fixed\n"}}, {"text": f"Wrote {name}"})


def test_each_issue_gets_one_session_however_often_triage_runs(spwn, github, model):
    Claude(spwn, model)
    spwn.workflow("triage.ts", TRIAGE)
    needs_a_person = script({"tool": "Bash", "input": {"command": "python3 -c 'print(1)'"}})
    bodies = {1: fix("one.txt"), 2: needs_a_person, 3: fix("three.txt")}
    issues = [{"number": number, "title": f"Bug {number}", "body": body} for number, body in bodies.items()]
    github.routes["GET /repos/o/r/issues"] = Reply(200, issues)

    log = spwn("run", "triage", "--allow", "-i", "repo=o/r").stderr.splitlines()

    assert [line for line in log if line[0] == "#"] == [
        "#1: Wrote one.txt",
        "#2: blockedPermission",
        "#3: Wrote three.txt",
    ]
    sessions = spwn.json("sessions")
    assert [(each["agent"], each["status"]) for each in sessions] == [
        ("claude", "done"),
        ("claude", "blockedPermission"),
        ("claude", "done"),
    ]
    changed = [spwn.git("diff", "--name-only", "main", each["branch"]) for each in sessions]
    assert changed == ["one.txt", "", "three.txt"] and spwn.git("status", "--short") == ""

    played = len(model.played)
    assert spwn("run", "triage", "-i", "repo=o/r").stderr == ""
    assert spwn.json("sessions") == sessions and len(model.played) == played


def test_an_issue_is_not_skipped_because_the_agent_was_logged_out(spwn, github, model):
    Claude(spwn, model)
    spwn.workflow("triage.ts", TRIAGE)
    github.routes["GET /repos/o/r/issues"] = Reply(200, [{"number": 1, "title": "Bug", "body": fix("one.txt")}])
    logged_out = {"ANTHROPIC_API_KEY": ""}

    assert "claude\tClaude Code is not logged in" in spwn("doctor", env=logged_out, code=1).stdout
    assert spwn.json("run", "triage", "--allow", "-i", "repo=o/r", env=logged_out, code=1)["code"] == "agent-login"
    assert "#1: Wrote one.txt" in spwn("run", "triage", "-i", "repo=o/r").stderr
