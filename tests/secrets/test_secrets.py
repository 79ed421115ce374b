"""`spwn secret`, and where its values may and may not go."""

import json
import stat

from tests.support.project import wait_until

OLD, NEW = "sk-canary-0123456789-old", 'sk-"canary"\\9876543210-nëw'
READS = {"secrets": ["DEPLOY_KEY"]}


def set_secret(spwn, name, value, *flags, **options):
    return spwn("secret", "set", name, *flags, input=value, **options)


def files_holding(spwn, *values):
    """Those in SPWN_HOME, byte for byte."""
    spellings = [each.encode() for value in values for each in (value, json.dumps(value)[1:-1])]
    files = [path for path in spwn.home.rglob("*") if path.is_file()]
    return sorted(path.name for path in files if any(each in path.read_bytes() for each in spellings))


def test_secrets_are_set_listed_and_removed_for_all_projects_or_one(spwn):
    other = spwn.neighbour("other")
    spwn.main("return spwn.secrets.DEPLOY_KEY.length;", meta=READS)
    assert "`spwn secret set DEPLOY_KEY`" in spwn("run", "w", "--allow", code=2).stderr
    assert spwn.json("runs") == []

    assert "only you can read" in set_secret(spwn, "DEPLOY_KEY", f"\ufeff{OLD}\r\n").stdout
    set_secret(other, "DEPLOY_KEY", "its own one\n", "--project")

    assert stat.S_IMODE((spwn.home / "secrets.json").stat().st_mode) == 0o600
    assert spwn.json("run", "w")["result"] == len(OLD)
    assert other.result("return spwn.secrets.DEPLOY_KEY.length;", meta=READS) == len("its own one")
    assert [bool(each["project"]) for each in other.json("secret", "list")] == [False, True]
    assert spwn("secret", "list").stdout.split("\t")[:2] == ["DEPLOY_KEY", "every project"]
    assert "meta.secrets" in spwn.result("return (await failure(() => spwn.secrets.DEPLOY_KEY)).message;", name="x")

    for arguments, given, said in [
        (["set", "KEY", OLD], "", "history"),
        (["set", f"KEY={OLD}"], "", "history"),
        (["set", OLD], "a value", "named as a variable"),
        (["set", "KEY"], "\n", "empty"),
        (["set", "KEY"], "abc", "4 characters"),
        (["set", "PATH"], "/usr/bin", "[env]"),
        (["remove", "DEPLOY_KYE"], "", "DEPLOY_KEY"),
        (["remove", "DEPLOY_KEY", "--project"], "", "leave out --project"),
    ]:
        refusal = spwn("secret", *arguments, input=given, code=2).stderr
        assert said in refusal and OLD not in refusal
    assert "only a person" in spwn.result("return (await spwn.sh('echo stolen | spwn secret set A')).stderr;", name="x")

    spwn("secret", "remove", "DEPLOY_KEY")
    assert spwn.json("secret", "list") == [] and files_holding(spwn, OLD) == []


def test_a_value_is_stored_only_as_a_reference_so_a_parked_run_gets_the_new_one(spwn):
    set_secret(spwn, "DEPLOY_KEY", OLD)
    seen = spwn.scratch / "seen"
    spwn.start(
        f"""
        const header = await spwn.step("header", () => ({{ authorization: `Bearer ${{spwn.secrets.DEPLOY_KEY}}` }}));
        await spwn.step("spread", async () => {{
          spwn.log("the key is", header, encodeURIComponent(header.authorization));
          spwn.state.set("header", header);
          const session = await spwn.sessions.create({{ title: header.authorization }});
          await session.prompt(`use ${{header.authorization}}`);
        }});
        await spwn.ask("go", `Deploy with ${{header.authorization}}?`);
        await spwn.step("deploy", () => spwn.sh('printf "%s|%s" "$HEADER" "$DEPLOY_KEY" > {seen}', {{ env: {{ HEADER: header.authorization }} }}));
        return header;
        """,
        meta={**READS, "events": {}},
    )
    [question] = wait_until(lambda: spwn.json("inbox"))
    [session] = spwn.json("sessions")
    shown = [["logs", "w"], ["inbox"], ["state", "w"], ["sessions"], ["session", "show", session["id"]], ["runs"]]
    assert [command for command in shown if OLD in spwn(*command, "--json").stdout] == []
    assert files_holding(spwn, OLD) == ["secrets.json"]

    spwn("shutdown")
    set_secret(spwn, "DEPLOY_KEY", NEW)
    spwn("reply", question["id"], "yes")

    assert spwn.wait_for_end()["result"] == {"authorization": "Bearer ***DEPLOY_KEY***"}
    assert seen.read_text() == f"Bearer {NEW}|"
    assert files_holding(spwn, OLD, NEW) == ["secrets.json"]


def test_a_secret_beats_a_kept_variable_and_a_run_waits_for_one_that_has_gone(spwn, github):
    spwn.env |= {"DEPLOY_KEY": OLD, "GITHUB_TOKEN": "an-expired-token"}
    set_secret(spwn, "OTHER", "another value")
    spwn.start(
        """
        const before = await spwn.step("before", async () => (await spwn.sh("printf $DEPLOY_KEY")).stdout);
        await spwn.wait("go");
        return spwn.step("after", async () => {
          const now = (await spwn.sh('printf %s "$DEPLOY_KEY"')).stdout;
          return [before.length, now.length, (await failure(() => spwn.github.request("GET", "/user"))).status ?? "in"];
        });
        """,
        meta={"secrets": ["OTHER"], "events": {"go": {}}},
    )
    [run] = wait_until(lambda: [each for each in spwn.json("runs") if each["status"] == "parked"])
    set_secret(spwn, "DEPLOY_KEY", NEW), set_secret(spwn, "GITHUB_TOKEN", github.token)
    spwn("secret", "remove", "OTHER")

    spwn("emit", "w", run["id"], "go")
    assert "`spwn secret set OTHER`" in wait_until(lambda: spwn.json("inbox"))[0]["text"]
    set_secret(spwn, "OTHER", "yet another")

    assert spwn.wait_for_end()["result"] == [len(OLD), len(NEW), "in"]
    assert spwn.json("inbox") == []


def test_a_value_is_refused_on_a_command_line_in_a_name_and_to_a_workflow_that_does_not_name_it(spwn):
    set_secret(spwn, "DEPLOY_KEY", OLD)
    refusals = spwn.result(
        """
        const key = spwn.secrets.DEPLOY_KEY, session = await spwn.sessions.create();
        const calls = [
          () => spwn.sh(`echo ${key}`),
          () => spwn.exec("echo", [`--key=${key}`]),
          () => session.prompt("go", { verify: { commands: [`echo ${key}`] } }),
          () => spwn.sessions.create({ mcpServers: { a: { command: "a", args: [key] } } }),
          () => spwn.state.set(key, 1),
          () => spwn.step(`get ${key}`, () => 1),
          async () => (await spwn.sh("cat", { input: key })).stdout === key,
        ];
        return spwn.map(calls, async (call) => (await failure(call)).message ?? "done", { concurrency: 1 });
        """,
        meta=READS,
    )
    assert ["command line" in each for each in refusals[:4]] == [True] * 4
    assert ["cannot hold a secret" in each for each in refusals[4:6]] == [True] * 2 and refusals[6] == "done"

    spwn.write("found.txt", OLD)
    body = "return (await failure(async () => spwn.sh('cat', { input: await spwn.fs.read('found.txt') }))).message;"
    assert "add it to meta.secrets" in spwn.result(body, name="other")


def test_a_confined_agent_is_never_given_a_value(confining):
    spwn = confining
    spwn.env["DEPLOY_KEY"] = "the-variable-of-the-same-name"
    set_secret(spwn, "DEPLOY_KEY", OLD)
    found = spwn.result(
        """
        const key = spwn.secrets.DEPLOY_KEY;
        const session = await spwn.sessions.create({ confine: { env: ["DEPLOY_KEY"] } });
        const refused = async (call) => (await failure(call)).reason;
        return {
          heard: (await session.prompt(`say ${key}`)).text.includes(key),
          variable: (await session.sh("printf %s $DEPLOY_KEY")).stdout,
          refused: [
            await refused(() => session.sh("true", { env: { KEY: key } })),
            await refused(() => session.sh("cat", { input: key })),
            await refused(() => session.fs.write("key", key)),
            await refused(async () => (await spwn.sessions.create({ confine: true, env: { KEY: key } })).prompt("hi")),
            await refused(async () => (await spwn.sessions.create({ confine: true, system: key })).prompt("hi")),
          ],
        };
        """,
        meta=READS,
    )
    assert found == {"heard": False, "variable": "", "refused": ["secret"] * 5}
    assert any("confine.env: DEPLOY_KEY is a secret" in line for line in spwn.log())


def test_a_damaged_file_is_not_written_over_and_holds_runs_back(spwn):
    set_secret(spwn, "DEPLOY_KEY", OLD), spwn("shutdown")
    (file := spwn.home / "secrets.json").write_text(damaged := file.read_text()[:-5])

    refusal = set_secret(spwn, "OTHER", NEW, code=1).stderr
    spwn.start("return 1;")

    assert "secrets.json cannot be read" in refusal and OLD not in refusal and file.read_text() == damaged
    assert "secrets.json cannot be read" in wait_until(lambda: spwn.json("inbox"))[0]["text"]
