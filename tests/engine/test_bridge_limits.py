"""What a workflow hands to the server is bounded, in depth and in size."""

import pytest


def test_a_value_that_is_nested_too_deeply_is_refused_with_a_code(spwn):
    nest = "const nest = (length) => Array.from({ length }).reduce((inner) => [inner], []), deep = nest(50000);"
    codes = spwn.result(nest + """
        return spwn.map([deep, nest(2000)].flatMap((value) => [
          () => spwn.emit("w", "r", "go", value), () => spwn.exec("true", value), () => spwn.state.set("a", value),
          () => spwn.step(`s${value === deep}`, () => value), () => spwn.state.get(value), () => spwn.wait(`w${value === deep}`, { events: value }),
        ]), async (call) => (await failure(call)).code);
    """)  # fmt: skip
    assert codes == ["too-large"] * 12
    spwn.main(nest + "return deep")
    assert "[too-large]: what main returned is nested too deeply" in spwn.json("run", "w", code=1)["error"]


@pytest.mark.thorough
def test_large_calls_queue_with_the_arguments_that_they_were_given(spwn):
    spwn.result("await spwn.sh('true')")
    before = spwn.server().memory_info().rss
    spwn.start("""
        const input = "x".repeat(20 << 20), env = {};
        const calls = Array.from({ length: 20 }, (_, n) => {
          env.N = String(n);
          return spwn.sh("until [ -e go ]; do sleep 0.01; done; echo $N $(wc -c)", { input, env });
        });
        await spwn.sh("true");
        spwn.log("made");
        return (await Promise.all(calls)).map((each) => each.stdout);
    """, meta={"memoryMb": 128}, until="made")  # fmt: skip
    grown = spwn.server().memory_info().rss - before
    spwn.write("go", "")
    assert spwn.wait_for_end()["result"] == [f"{n} {20 << 20}\n" for n in range(20)] and grown < 450 << 20
