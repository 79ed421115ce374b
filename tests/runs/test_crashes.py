"""A workflow cannot crash the server with deep recursion, and a crash that does happen is not repeated."""

from tests.support.project import alive, wait_until

CHAINS = {
    "map": "it.map(Number)",
    "filter": "it.filter(Number)",
    "take": "it.take(9)",
    "drop": "it.drop(0)",
    "flatMap": "it.flatMap((n) => [n])",
    "chunks": "it.chunks(1)",
    "from": "Iterator.from(Object.setPrototypeOf(it, wrapper))",
    "concat": "Iterator.concat(it)",
    "zip": "Iterator.zip([it])",
    "zipKeyed": "Iterator.zipKeyed({ it })",
}
KEEP_ALIVE = {"keepAlive": True}
# `instanceof` follows bound functions with no check of the stack, if none of them inherits `Symbol.hasInstance`.
CRASH = """
let bound = function () {};
for (let n = 0; n < 300000; n++) bound = Object.setPrototypeOf(Function.prototype.bind.call(bound), null), delete bound.name;
({}) instanceof bound;
"""


def test_a_long_chain_of_iterators_throws(spwn):
    links = ", ".join(f"{name}: (it) => {link}" for name, link in CHAINS.items())
    thrown = spwn.result(f"""
        const thrown = {{}}, {{ next, return: end }} = Iterator.from({{ next() {{}} }}), wrapper = {{ __proto__: null, next, return: end }};
        for (const [name, link] of Object.entries({{ {links} }})) {{
          let it = [1].values();
          for (let n = 0; n < 200000; n++) it = link(it);
          try {{ it.next(); }} catch (error) {{ thrown[name] = error.name; }}
          try {{ it.return(); }} catch {{}}
        }}
        return [thrown, [1, 2, 3].values().map((n) => n * 2).drop(1).toArray()];
    """, meta={"memoryMb": 512})  # fmt: skip
    assert thrown == [dict.fromkeys(CHAINS, "RangeError"), [4, 6]]


def test_a_long_chain_at_the_top_level_is_a_load_error(spwn):
    spwn("allow")
    spwn.workflow("w.js", "let it = [1].values(); for (let n = 0; n < 300000; n++) it = it.map(Number); it.next();")
    assert "RangeError" in spwn.json("list")[0]["error"]


def test_a_run_that_crashes_the_server_fails_and_no_other_is_blamed(spwn):
    spwn.start("spwn.log('up'); await spwn.untilStopped();", name="other", meta=KEEP_ALIVE, until="up")
    spwn.start("while (!(await spwn.fs.exists('go'))) await spwn.sleep(10);" + CRASH, meta=KEEP_ALIVE)
    spwn("autostart", "w")
    pid = spwn.server().pid
    spwn.write("go", "")
    wait_until(lambda: not alive(pid))
    for servers in (2, 3):
        spwn.wait_for_log("other", "up", times=servers)
        run, other = spwn.json("runs")
        assert (run["status"], other["status"]) == ("failed", "running") and "crashed the server" in run["error"]
        assert [(item["kind"], item["run"]) for item in spwn.json("inbox")] == [("post", run["ref"])]
        spwn("shutdown")


def test_a_killed_server_blames_no_run(spwn):
    spwn.start("spwn.log('up'); for (;;);", meta=KEEP_ALIVE, until="up")
    spwn.kill_server()
    spwn.wait_for_log("w", "up", times=2)
    assert spwn.json("inbox") == []


def test_a_top_level_that_crashes_the_server_is_a_load_error_until_its_file_changes(spwn):
    spwn.main("", name="other")
    spwn("allow")
    pid = spwn.server().pid
    spwn.workflow("w.js", CRASH)
    spwn("list", code=None)
    wait_until(lambda: not alive(pid))
    for _ in range(2):
        other, crashed = spwn.json("list")
        assert other["error"] is None and "crashed the server" in crashed["error"]
        spwn("shutdown")
    assert spwn.result("return 'mended'") == "mended"
