"""Verifying and landing several sessions at once."""

import json
import shutil

import pytest

from spwn.confinement.narrowing import Allowed, common_hosts, narrowest
from spwn.core.config import Confine
from tests.support.loopback import Loopback, Reply
from tests.support.project import wait_until

pytestmark = pytest.mark.shared_server

# `made(...)` gives a session for each prompt, once its turn has ended.
MADE = """
    const made = (...prompts) => spwn.map(prompts, async (prompt) => {
      const session = await spwn.sessions.create({ title: prompt });
      return (await session.prompt(prompt), session);
    });
    const git = async (...args) => (await spwn.exec("git", args)).stdout.trim();
"""


def check_with(spwn, script):
    spwn.write(".spwn/hooks/session-integrate.sh", script)


def own_line(spwn):
    return spwn.git("log", "--first-parent", "--reverse", "--format=%s").splitlines()[1:]


def test_a_batch_lands_by_one_move_with_one_commit_for_each_on_the_bases_own_line(spwn):
    check_with(spwn, f"ls > '{spwn.scratch}/saw'; echo \"$SPWN_SESSION_WORKTREE\" >> '{spwn.scratch}/saw'")
    summary, last, states = spwn.result(f"""{MADE}
        const [a, b, c] = await made("write a 1", "write b 1", "write c 1");
        await b.prompt("write b 2");
        await c.fs.write("left", "uncommitted");
        const verified = await c.verifyMerge({{ with: [a, b.id], commitFirst: true }});
        const summary = await c.merge({{ verified }});
        return [summary, c.cwd, await spwn.map([a, b, c], async (each) => [(await each.mergeStatus()).ahead, each.landed.commit])];
    """)
    assert (spwn.scratch / "saw").read_text().splitlines()[-1] == last and summary.count("spwn/") == 3
    assert states == [[0, spwn.git("rev-parse", "main")]] * 3
    assert [subject.rpartition(": ")[2] for subject in own_line(spwn)] == ["write a 1", "write b 1", "write c 1"]
    assert len(spwn.git("reflog", "main").splitlines()) == 2 and (spwn.dir / "left").exists()
    assert spwn.result("return (await spwn.sessions.list({ ahead: true })).length") == 0


def test_a_verification_holds_for_as_long_as_the_files_would_be_the_same(spwn):
    check_with(spwn, "true")
    found = spwn.result(f"""{MADE}
        const [a, b, c, d] = await made("write a 1", "write b 1", "write c 1", "write d 1");
        const [first, both] = [await a.verifyMerge({{ with: [] }}), await b.verifyMerge({{ with: [a] }})];
        await a.merge({{ verified: first, squash: true }});
        await a.prompt("write later 1");
        await git("commit", "--allow-empty", "-m", "Nothing");
        await b.merge({{ verified: both, squash: true }});

        const refusals = [], refused = async (verified) => refusals.push(await failure(() => d.merge({{ verified }})));
        let verified = await d.verifyMerge({{ with: [c] }});
        await c.prompt("write c 2");
        await refused(verified);
        await c.markReady();
        verified = await d.verifyMerge({{ with: [c] }});
        await c.prompt("say Nothing");
        await refused(verified);
        await c.delete();
        await refused(verified);
        return refusals.map(({{ code, session }}) => [code, session === c.id]);
    """)
    assert found == [["stale", True], ["conflict", True], ["stale", True]]
    assert own_line(spwn) == ["write a 1", "Nothing", "write b 1"] and not (spwn.dir / "later").exists()


def test_what_stops_one_member_stops_all_and_names_it(spwn):
    check_with(spwn, "true")
    base = spwn.git("rev-parse", "main")
    found = spwn.result(f"""{MADE}
        const [a, rival, guarded, leaky, last] = await made("write a 1", "write a 2", "write .envrc 1", "write l 1", "write z 1");
        await leaky.sh("echo A=1 > .env && git add .env && git commit -qm Key");
        await git("branch", "other");
        const elsewhere = await spwn.sessions.create({{ base: "other" }});
        const land = (...others) => failure(async () => last.merge({{ verified: await last.verifyMerge({{ with: others }}) }}));
        const cases = [[[a, rival], rival], [[guarded, a], guarded], [[a, leaky], leaky], [[a, a], a], [[elsewhere], elsewhere]];
        return [
          ...(await spwn.map(cases, async ([others, guilty]) => land(...others).then((error) => error.session === guilty.id && error.code), {{ concurrency: 1 }})),
          (await land("nobody")).code,
        ];
    """)
    assert found == ["conflict", "denied", "denied", "invalid", "invalid", "not-found"]
    assert spwn.git("rev-parse", "main") == base


@pytest.mark.own_server
def test_a_squashed_batch_that_is_cut_off_after_the_base_has_moved_is_finished_and_not_landed_again(spwn):
    check_with(spwn, "true")
    spwn.result(f"""{MADE}
        const [a] = await made("write a 1"), b = await a.fork();
        await b.prompt("write a 2");""")
    real, pid = shutil.which("git"), spwn.server().pid
    spwn.add_program(
        "git", f'{real} "$@"; code=$?; case "$*" in *--ff-only*--no-overwrite-ignore*) kill -9 {pid};; esac; exit $code'
    )
    spwn.main(
        "const [a, b] = await spwn.sessions.list(); await b.merge({ verified: await b.verifyMerge({ with: [a] }), squash: true });"
    )
    spwn("run", "w", code=None)
    (spwn.scratch / "bin/git").unlink()
    wait_until(lambda: len(own_line(spwn)) == 2)

    found = spwn.result("""
        const sessions = await spwn.sessions.list({ ahead: true });
        return spwn.map(sessions, async (each) => [(await each.mergeStatus()).ahead, !!each.landed, await each.fs.read("a")]);
    """)
    assert [(ahead, landed, text.strip()) for ahead, landed, text in found] == [(0, True, "1"), (0, True, "2")]
    assert spwn.git("log", "--merges") == ""


def test_a_remote_is_moved_first_and_never_by_force(spwn, origin):
    check_with(spwn, "true")
    spwn.git("clone", "-q", str(origin), str(theirs := spwn.scratch / "theirs"))
    push = f"cd '{theirs}' && git pull -q && echo $$ >> theirs && git add . && git -c user.name=T -c user.email=t@example.com commit -qm Theirs && git push -q"
    found = spwn.result(f"""{MADE}
        const [a, b] = await made("write a 1", "write b 1"), remote = "origin", before = await git("rev-parse", "main");
        const verified = await a.verifyMerge({{ with: [] }});
        await spwn.sh({json.dumps(push)});
        const found = [(await failure(() => a.merge({{ verified, remote }}))).code, (await git("rev-parse", "main")) === before];
        found.push(await a.pullBase(), await a.pullBase());
        await a.merge({{ verified: await a.verifyMerge({{ with: [] }}), remote }});
        found.push((await git("rev-parse", "main")) === (await git("-C", "{origin}", "rev-parse", "main")));
        await b.merge(), await spwn.sh({json.dumps(push)});
        return [...found, (await failure(() => a.pullBase())).reason];
    """)
    assert found == ["stale", True, True, False, True, "diverged"]
    assert own_line(spwn)[0] == "Theirs"
    merge = "return (await failure(async () => (await spwn.sessions.list())[0].merge({ remote: 'origin' }))).code"
    assert spwn.result(merge, meta={"permissions": {"sessions": True}}) == "denied"


def test_verifications_say_when_they_overlap_and_an_exclusive_one_does_not(spwn):
    gate = spwn.scratch / "gate"
    check_with(spwn, f"echo in >> '{gate}'; until [ $(wc -l < '{gate}') -ge 2 ]; do sleep 0.02; done")
    found = spwn.result(f"""{MADE}
        const sessions = await made("write a 1", "write b 1");
        const together = (exclusive) => spwn.map(sessions, async (each, n) => (await each.verifyMerge({{ exclusive: exclusive && !n }})).overlapped);
        return [await together(false), await together(true)];
    """)
    assert found == [[True, True], [False, False]]


@pytest.mark.own_server
def test_a_trial_is_confined_if_any_member_is_and_has_only_what_all_are_allowed(confining):
    spwn = confining
    spwn.env |= {"BOTH": "both", "ONE": "one"}
    with Loopback({"GET /": Reply(200, b"reached")}) as server:
        check_with(spwn, f'echo "[$BOTH$ONE$(curl -sf {server.url})]"')
        network = [server.url.removeprefix("http://")]
        found = spwn.result(f"""
            const lists = [{{ env: ["BOTH", "ONE"], network: {json.dumps(network)} }}, {{ env: ["BOTH"] }}, false];
            const [wide, narrow, free] = await spwn.map(lists, async (confine, n) => {{
              const session = await spwn.sessions.create({{ confine }});
              return (await session.prompt(`write file${{n}} 1`), session);
            }});
            const outcomes = await spwn.map([[wide], [wide, narrow], [narrow]], (others) => free.verifyMerge({{ with: others }}));
            return outcomes.map(({{ runs, overlapped }}) => [runs[0].output.trim(), overlapped]);
        """)
    assert found == [["[bothonereached]", False], ["[both]", False], ["[both]", False]]


def test_what_several_are_allowed_is_the_narrower_of_their_entries():
    def hosts(*lists):
        return common_hosts([Allowed(Confine(network=each), each is None) for each in lists], ["registry.example"])

    assert hosts(["*.a.example", "b.example:22"], ["x.a.example", "b.example", "c.example"]) == [
        "b.example:22",
        "x.a.example",
    ]
    assert hosts(["*"], None) == ["registry.example"]
    assert hosts(["*"], ["database.internal"]) == []
    allowed = [Allowed(Confine(read=each), True) for each in (["~/data", "/opt/a"], ["~/data/part/", "/opt/ab"])]
    assert narrowest(allowed).read == ["~/data/part/"]
