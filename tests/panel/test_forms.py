"""Forms take what the API takes, and say when it refuses."""

import json

from playwright.sync_api import expect

from tests.panel.gestures import confirm, go, press


def test_an_input_keeps_its_lines_and_one_that_is_left_alone_is_left_out(spwn, page):
    inputs = {"text": {}, "unset": {"type": "boolean"}, "off": {"type": "boolean"}, "shape": {"default": {"a": [1]}}}
    spwn.main("return inputs", meta={"inputs": inputs})
    spwn("allow")
    press(page, "Run")
    page.get_by_label("text").focus()
    page.keyboard.insert_text("one\n  two\n")
    page.get_by_label("off").select_option(label="No")
    confirm(page, "Run")
    assert spwn.wait_for_end()["result"] == {"text": "one\n  two\n", "off": False, "shape": {"a": [1]}}


def test_a_form_can_give_whatever_a_schema_allows(spwn, page):
    def action(kind, **fields):
        return {"type": "object", "required": ["kind", *fields], "properties": {"kind": {"const": kind}, **fields}}

    fields = {
        "note": {"type": ["string", "null"]},
        "digits": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "remark": {"type": "string"},
        "prefix": {"type": "string", "default": "v"},
        "target": {"anyOf": [{"properties": {"host": {}}}, {"properties": {"port": {}}}]},
        "size": {"enum": [1, 2.5]},
        "level": {"oneOf": [{"const": "lo", "title": "Low"}, {"const": "hi", "title": "High"}]},
        "action": {"oneOf": [action("skip"), action("retry", times={"type": "integer"})]},
        "labels": {"type": "array", "items": {"$ref": "#/$defs/label"}},
    }
    optional = {"flag": {"type": "boolean"}, "next": {"$ref": "#"}}
    schema = {
        "required": list(fields),
        "properties": fields | optional,
        "$defs": {"label": {"enum": ["bug", "docs", "ui"]}},
    }
    spwn.start(f"""
        return [await spwn.ask("a", "How?", {{ schema: {json.dumps(schema)} }}), await spwn.ask("b", "How many?", {{ schema: {{ enum: [1, 2, null] }} }})];
    """)
    go(page, "Inbox")
    page.get_by_label("Kind of note").select_option(label="None")
    page.get_by_role("textbox", name="digits").fill("12")
    page.get_by_label("prefix").clear()
    expect(page.get_by_label("Kind of target").locator("option")).to_have_text(["Fields: host", "Fields: port"])
    page.get_by_label("size").select_option(label="2.5")
    page.get_by_label("level").select_option(label="High")
    page.get_by_label("Kind of action").select_option(label="retry")
    page.get_by_label("times").fill("3")
    page.get_by_label("bug").check(), page.get_by_label("ui", exact=True).check()
    press(page, "Answer")
    press(page, "2")
    first = {"note": None, "digits": "12", "size": 2.5, "level": "hi", "action": {"kind": "retry", "times": 3}}
    empty = {"remark": "", "prefix": "", "target": {}}
    assert spwn.wait_for_end()["result"] == [{**first, **empty, "labels": ["bug", "ui"]}, 2]


def test_an_answer_that_comes_second_is_shown_to_be_refused(spwn, page):
    spwn.start('return spwn.ask("q", "Ship?", { options: ["yes", "no"] })')
    go(page, "Inbox")

    def answer_elsewhere_first(route):
        spwn("reply", spwn.json("inbox")[0]["id"], "yes")
        route.continue_()

    page.route("**/reply?*", answer_elsewhere_first)
    press(page, "no")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    expect(page.locator(".toast.bad")).to_contain_text('has been answered already: "yes"')
