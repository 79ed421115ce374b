"""`spwn.state`."""


def test_state_is_json_for_each_workflow(spwn):
    spwn.result("""
        for (const [key, value] of Object.entries({ zero: 0, no: false, half: "\\ud83d", list: [1], a: 1, b: 1, c: 1 })) spwn.state.set(key, value);
        spwn.state.get("list").push(2);
        spwn.state.set("a", null); spwn.state.set("b", undefined); spwn.state.delete("c");
    """)
    kept = {"zero": 0, "no": False, "half": "\ud83d", "list": [1]}
    assert spwn.json("state", "w") == kept
    assert spwn.result("return [spwn.state.all(), spwn.state.get('zero', 5), spwn.state.get('a', 5)]") == [kept, 0, 5]
    assert spwn.result("return spwn.state.all()", name="other") == {}
