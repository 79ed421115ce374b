"""A session's conversation, and what holds it up or in."""

import json
import re

from playwright.sync_api import expect

from tests.panel.gestures import confirm, go, press
from tests.support.served import Served


def test_interrupt_says_what_becomes_of_queued_prompts(spwn, page):
    session = spwn.json("session", "new", "sleep 600", "-d")["id"]
    for text in ("say One", "say Two"):
        spwn("session", "send", session, text, "-d")
    go(page, "Sessions", "sleep 600")
    press(page, "Interrupt")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("drop 2 queued prompts.*say Onesay Two"))
    confirm(page, "Interrupt")
    expect(page.get_by_label("Prompt")).to_have_value("say One\n\nsay Two")
    expect(page.get_by_role("heading", level=1)).to_contain_text("idle")


def test_a_turn_that_a_restart_cut_off_says_so_and_goes_on(spwn, page):
    spwn("session", "new", f"ask to make {'all of it, ' * 30}; write a.txt A", "--title", "Blocked")
    spwn.kill_server()
    again = Served(spwn)
    tab = page.context.new_page()
    tab.set_viewport_size({"width": 360, "height": 640})
    tab.goto(again.link)
    go(tab, "Sessions")
    expect(tab.locator(".sessions .pill").first).to_have_text("cut off")
    go(tab, "Inbox", "Open the session")
    expect(tab.get_by_text("This turn was cut off")).to_be_visible()
    press(tab, "Go on")
    expect(tab.get_by_role("button", name="Allow", exact=True)).to_be_visible()
    tab.reload()
    expect(tab.get_by_role("button", name="Allow", exact=True)).to_be_in_viewport(ratio=1)
    press(tab, "Allow")
    press(tab, "Merge")
    confirm(tab, "Merge")
    assert (spwn.dir / "a.txt").exists() and spwn.json("inbox") == []
    again.close()


def test_a_reply_is_markdown_in_which_nothing_can_be_followed_loaded_or_run(spwn, page):
    reply = (
        "## Done\n\n1. *one* and `two`\n   - **three**\n\n> quoted\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```js\n<b>\n```\n"
        "[docs](https://example.com/a) ![logo](https://example.com/b.png) [x](javascript:alert(1))\n\n"
        "<script>window.hit=1</script><img src=x onerror=window.hit=1>"
    )
    too_deep = "".join(f"{'  ' * level}- item\n" for level in range(12)) + "\nThe last line"
    steps = "".join(
        f"{{ say = {json.dumps(text)} }}, {{ write = 'a' }}, " for text in [*["Earlier"] * 95, too_deep, reply]
    )
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write("../script.toml", f"[[turn]]\nsteps = [{steps}]"))
    spwn("session", "new", "Report **now**")
    go(page, "Sessions", "Report")
    shown = page.locator(".reply").last
    expect(page.locator(".reply").nth(-2)).to_contain_text("The last line")
    parts = {"h3": "Done", "ol > li > em": "one", "ol code": "two", "ol ul strong": "three", "blockquote": "quoted"}
    for selector, text in (parts | {"th": ["a", "b"], "pre": "<b>"}).items():
        expect(shown.locator(selector)).to_have_text(text)
    expect(shown).to_contain_text("docs (https://example.com/a) logo (https://example.com/b.png)")
    expect(shown).to_contain_text("<script>window.hit=1</script><img")
    assert shown.locator("a, img, script").count() == 0
    for replies in (60, 97):
        page.get_by_role("button", name="Show earlier messages").press("Enter")
        expect(page.locator(".reply")).to_have_count(replies)
    expect(page.locator(".prompt")).to_have_text("Report **now**")


def test_confinement_refusals_and_forks_are_shown(confining, page):
    spwn = confining
    spwn.result("""
        const session = await spwn.sessions.create({ title: "Source", permissionMode: "default" });
        await session.prompt("ask to wipe the disk");
        await session.answer("deny");
        await session.waitForTurn();
        await session.sh("curl -s http://unlisted.invalid/");
        await spwn.sessions.create({ title: "Free", confine: false });
    """)
    go(page, "Sessions")
    expect(page.get_by_role("img", name="confined")).to_have_count(1)
    page.get_by_role("link", name="Free").click()
    side = page.locator(".side")
    expect(side).to_contain_text("Not confined")
    go(page, "Sessions", "Source")
    expect(side).to_contain_text(
        re.compile("Confined.*Hosts that it was refusedunlisted.invalid.*Requests that it was refusedwipe the disk")
    )
    expect(side).to_contain_text("Machinethis one")

    press(page, "Fork")
    expect(page.get_by_role("heading", level=1)).to_contain_text("A fork of Source")
    side.get_by_role("link", name="Source", exact=True).click()
    expect(side.get_by_role("link", name="A fork of Source")).to_be_visible()
    side.get_by_role("link", name="w/").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("finished")
