"""Starting, stopping, finding and resuming runs, and what they have cost."""

import datetime
import re
import sqlite3

from playwright.sync_api import expect

from tests.panel.gestures import confirm, go, press


def test_a_double_click_on_stop_only_stops(spwn, page):
    spwn.start("await spwn.untilStopped(); await spwn.sleep(1);")
    go(page, "Runs", "w")
    press(page, "Stop")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    requests = []
    page.on("request", lambda request: request.method == "POST" and requests.append(request.url))
    page.get_by_role("button", name="Resume").hover()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    go(page, "Workflows")
    press(page, "Run")
    confirm(page, "Cancel")
    assert requests == [] and [run["status"] for run in spwn.json("runs")] == ["stopped"]


def test_an_autostart_is_announced_and_can_be_cleared_after_a_rename(spwn, page):
    spwn.main("return inputs.word", meta={"inputs": {"word": {"required": True}}})
    spwn("allow")
    box = page.get_by_label("Start with spwn")
    box.click()
    expect(page.get_by_role("dialog")).to_contain_text("It starts now")
    confirm(page, "Cancel")
    expect(box).not_to_be_checked()
    assert spwn.json("runs") == []
    box.click()
    page.get_by_label("word").fill("given")
    confirm(page, "Start now")
    expect(box).to_be_checked()
    assert spwn.wait_for_end()["result"] == "given"

    (spwn.dir / ".spwn/workflows/w.js").rename(spwn.dir / ".spwn/workflows/renamed.js")
    expect(page.get_by_text("w is set to start with spwn, but has no file")).to_be_visible()
    press(page, "Clear the autostart of w")
    expect(page.locator(".notice")).to_have_count(0)


def test_a_step_that_threw_is_in_the_timeline_and_a_run_resumes_from_any_step(spwn, page):
    body = """
        for (const name of ["first", "second"]) await spwn.step(name, () => spwn.sh(`echo ${name} >> steps`));
        await spwn.step("third", async () => { if (!(await spwn.fs.exists("mended"))) throw new Error("the disk is on fire"); });
    """
    spwn.main(body, meta={"events": {}})
    spwn("run", "w", "--allow", "--detach")
    go(page, "Runs", "w")
    press(page, "Timeline")
    failed = page.locator(".timeline .step").filter(has_text="third")
    expect(failed.first).to_contain_text(re.compile("failed.*the disk is on fire"))
    expect(page.locator(".side")).to_contain_text("In the step third")

    press(page, "Stop")
    spwn.write("mended", "")
    press(page, "Resume from second")
    confirm(page, "Resume")
    expect(page.get_by_role("heading", level=1)).to_contain_text("finished")
    assert (spwn.dir / "steps").read_text().split() == ["first", "second", "second"]


def test_events_are_sent_from_a_form_and_a_card_counts_its_live_runs(spwn, page):
    order = {"type": "object", "required": ["count"], "properties": {"count": {"type": "integer", "minimum": 1}}}
    meta = {"events": {"order": order, "close": {"description": "Any data"}}, "starts": ["order"]}
    spwn.main('return [(await spwn.wait("a", { events: ["order"] })).data, (await spwn.wait("close")).data]', meta=meta)
    spwn("allow")
    for name in ("one", "two"):
        spwn("emit", "w", name, "order", '{"count": 1}')
    dialog = page.get_by_role("dialog")
    press(page, "Send event")
    dialog.get_by_label("Run id").fill("three")
    dialog.get_by_role("combobox").select_option("close")
    press(dialog, "Send")
    expect(dialog.get_by_role("alert")).to_contain_text("this event does not start one")
    dialog.get_by_role("combobox").select_option("order")
    dialog.get_by_label("count").fill("3")
    confirm(page, "Send")
    expect(page.get_by_role("heading", level=1)).to_contain_text("three")
    press(page, "Send event")
    dialog.get_by_role("combobox").select_option("close")
    dialog.get_by_label("Data").fill("[true]")
    confirm(page, "Send")
    assert spwn.wait_for_end()["result"] == [{"count": 3}, [True]]

    go(page, "Workflows")
    expect(page.get_by_role("article")).to_contain_text("2 live runs")
    press(page, "Stop all")
    confirm(page, "Stop all")
    assert sorted(run["status"] for run in spwn.json("runs")) == ["finished", "stopped", "stopped"]


def test_yesterdays_failed_run_is_found_among_200_and_back_keeps_the_filter(spwn, page, served):
    spwn.main(
        "if (inputs.n % 50 === 7) throw new Error(`Order ${inputs.n} broke`)", meta={"inputs": {"n": {"default": 0}}}
    )
    spwn("allow")
    for n in range(200):
        served.request("POST", "/api/runs", {"workflow": "w", "id": f"r{n}", "inputs": {"n": n}})
        served.request("GET", f"/api/runs/w/r{n}/status?until=final")
    noon = datetime.datetime.combine(datetime.date.today() - datetime.timedelta(days=1), datetime.time(12))
    with sqlite3.connect(next(spwn.home.glob("*.db"))) as store:
        store.execute("UPDATE runs SET started_at = ? WHERE number <= 20", [int(noon.timestamp() * 1000)])
    go(page, "Runs")
    ids = page.locator(".runs .id")
    press(page, "Failed")
    expect(ids).to_have_text(["r157", "r107", "r57", "r7"])
    expect(page.locator(".day").last).to_contain_text(f"{noon:%B} {noon.day}, {noon.year}")
    page.get_by_label("Search runs").fill("order 107")
    expect(ids).to_have_text(["r107"])
    page.get_by_label("Search runs").fill("broke")
    page.get_by_label("Started on").fill(noon.date().isoformat())
    expect(ids).to_have_text(["r7"])

    page.get_by_role("link", name="r7").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("failed")
    page.go_back()
    expect(ids).to_have_text(["r7"])
    expect(page.get_by_label("Search runs")).to_have_value("broke")
    expect(page.get_by_role("button", name="Failed")).to_have_attribute("aria-pressed", "true")


def test_a_search_finds_a_workflows_title_and_a_logs_lines_with_those_around_them(spwn, page):
    for n in range(9):
        spwn.main("", name=f"other{n}")
    spwn.result(
        "for (let n = 1; n <= 20; n++) spwn.log(n === 10 ? 'needle' : `line ${n}`)", meta={"name": "Café Report"}
    )
    page.get_by_label("Search workflows").fill("cafe\u0301 rep")
    expect(page.get_by_role("article")).to_have_count(1)
    go(page, "Runs", "w")
    page.get_by_label("Search the log").fill("NEEDLE")
    expect(page.locator(".line .text")).to_have_text(["line 8", "line 9", "needle", "line 11", "line 12"])
    expect(page.locator(".hit")).to_contain_text("needle")
    for key in ("Escape", "Escape", "4"):  # the first empties the box, and the second leaves it
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()


def test_spending_is_shown_by_day_and_by_workflow_against_the_budgets(spwn, page):
    (spwn.home / "config.toml").write_text("[budget]\nusd = 40\n")
    go(page, "Spending")
    expect(page.get_by_text("Nothing has been spent")).to_be_visible()
    spwn.result("await spwn.agents.run('spend $8')", name="nightly", meta={"budget": {"usd": 20, "per": "day"}})
    spwn.neighbour("other")("session", "new", "spend $2")
    expect(page.get_by_text("$10.00 of $40.00 a month")).to_be_visible()
    expect(page.locator(".ranking li")).to_have_text(
        [re.compile(r"nightly\$8.00.*\$8.00 of \$20.00 a day"), re.compile(r"Sessions made by hand\$2.00")]
    )
    plot, limit = page.locator(".plot").bounding_box(), page.locator(".limit").bounding_box()
    today = page.get_by_label("Spending by day").get_by_role("listitem").last
    expect(today).to_have_attribute("aria-label", re.compile(r": \$10.00, \$10.00 so far"))
    assert abs(today.locator("i").bounding_box()["height"] - plot["height"] / 4) < 2
    assert abs(limit["y"] + limit["height"] - plot["y"]) < 2
    press(page, "This project")
    expect(page.locator(".totals b")).to_have_text("$8.00")
    expect(page.get_by_role("button", name="This project")).to_be_focused()
