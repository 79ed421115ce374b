"""The panel, in a real Chromium."""

import json
import re
import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.panel.gestures import confirm, go, press
from tests.support.project import wait_until

HOSTILE = "<script>window.hit=1</script><img src=x onerror=window.hit=1>"


def test_from_an_empty_project_to_a_finished_run(spwn, page):
    expect(page.get_by_text("No workflows yet")).to_be_visible()
    assert "token" not in page.url and page.evaluate("document.cookie") == ""
    press(page, "New workflow")
    page.get_by_label("Name").fill("no/slash")
    press(page, "Create")
    expect(page.get_by_role("dialog")).to_contain_text("cannot name a workflow")
    page.get_by_label("Name").fill("hello")
    confirm(page, "Create")
    card = page.get_by_role("article", name="hello")
    expect(card.get_by_role("button", name="Run")).to_be_disabled()

    press(page, "Allow workflows…")
    expect(page.get_by_role("dialog")).to_contain_text("GitHub token")
    confirm(page, "Allow")
    press(card, "Run")
    expect(page.get_by_role("dialog")).to_contain_text("Simulated agent")
    page.get_by_label("question").fill("say It is a test")
    confirm(page, "Run")
    expect(page.get_by_role("heading", level=1)).to_contain_text("finished")
    page.get_by_role("log").get_by_role("link").click()
    expect(page.locator(".reply")).to_have_text("It is a test")

    go(page, "Workflows")
    press(card, "Run")
    page.get_by_label("question").fill("fail with -1 Broken")
    confirm(page, "Run")
    expect(page).to_have_title(re.compile(r"^\(1\) "))  # nobody may be watching by the time that it fails
    go(page, "Workflows")
    press(page, "Turn off")
    confirm(page, "Turn off")
    assert not spwn.json("list")[0]["allowed"]


def test_a_saved_file_shows_at_once_and_nothing_is_polled(spwn, page):
    expect(page.get_by_text("No workflows yet")).to_be_visible()
    spwn.workflow("late.ts", "export default () => {\n  const = 1;\n};")
    expect(page.get_by_role("article")).to_contain_text("late.ts:2:")
    spwn.workflow(
        "late.ts", 'export const meta = { description: "Mended", schedule: "0 9 * * *" }; export default () => {};'
    )
    expect(page.get_by_role("article")).to_contain_text(re.compile(r"Mended.*0 9 \* \* \*"))
    page.clock.install()
    page.reload()
    expect(page.get_by_role("article")).to_be_visible()
    page.clock.run_for(1000)
    requests = []
    page.on("request", requests.append)
    page.clock.run_for(600_000)
    assert len(requests) < 5  # those that were under way


def test_a_run_is_followed_searched_stopped_and_resumed(spwn, page):
    inputs = {"count": {"type": "number", "required": True}, "loud": {"default": False}}
    body = """
        await spwn.step("prepare", () => spwn.agents.run("spend $2; say Hi"));
        spwn.log("given", JSON.stringify(inputs));
        spwn.warn((await spwn.wait("go")).data);
        if (!spwn.state.get("again")) spwn.state.set("again", true), await spwn.untilStopped().then(() => spwn.sleep(1));
        return { all: "done" };
    """
    spwn.main(body, meta={"inputs": inputs, "budget": {"usd": 5}})
    spwn("allow")
    press(page, "Run")
    page.get_by_label("count").fill("2.5")
    page.get_by_label("loud").check()
    confirm(page, "Run")
    log = page.get_by_role("log")
    expect(log).to_contain_text('given {"count":2.5,"loud":true}')
    expect(page.get_by_text("$2.00 of $5.00 a run")).to_be_visible()
    spwn("emit", "w", spwn.json("runs")[0]["id"], "go", '"Look out"')
    expect(log.locator(".warn")).to_contain_text("Look out")
    page.get_by_label("Search the log").fill("GIVEN")
    expect(log.locator(".hit")).to_have_count(1)
    page.get_by_label("Level").select_option("Errors")
    expect(log).to_contain_text("No line matches")

    press(page, "Stop")
    press(page, "Resume")
    expect(page.get_by_text('"all": "done"')).to_be_visible()
    press(page, "Timeline")
    expect(page.locator(".timeline .attempt")).to_have_text([re.compile("Attempt 1stopped"), re.compile("Attempt 2")])
    expect(page.locator(".timeline .kind")).to_have_text(["step", "turn", "wait"])


def test_an_agent_is_unblocked_steered_merged_and_deleted(spwn, page):
    spwn("session", "new", "ask to make; write a.txt hello; say Made it", "--title", "Blocked")
    spwn("session", "new", "say Hi", "--title", "Newer")
    expect(page).to_have_title(re.compile(r"^\(1\) "))
    go(page, "Sessions")
    expect(page.locator("tbody strong")).to_have_text(["Blocked", "Newer"])
    page.get_by_role("link", name="Blocked").click()
    press(page, "Allow")
    expect(page.get_by_role("log")).to_contain_text("Made it")
    expect(page.get_by_text("Lands by fast-forward")).to_be_visible()
    expect(page).to_have_title("Sessions · spwn")

    page.get_by_label("Prompt").fill("think first; sleep 600")
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Starting.")
    press(page, "Interrupt")
    expect(page.get_by_role("heading", level=1)).to_contain_text("idle")
    press(page, "Changes")
    expect(page.locator(".diff .lines .added")).to_contain_text("+hello")
    press(page, "Merge")
    confirm(page, "Merge")
    assert (spwn.dir / "a.txt").read_text() == "hello"
    expect(page.get_by_text("Nothing to land")).to_be_visible()
    press(page, "Delete")
    confirm(page, "Delete")
    expect(page.locator("tbody strong")).to_have_text(["Newer"])


def test_what_is_on_screen_follows_the_work_and_keeps_what_is_typed(spwn, page):
    session = spwn.json("session", "new", "write a.txt A")["id"]
    go(page, "Sessions", "write a.txt")
    page.get_by_label("Prompt").fill("A draft")
    go(page, "Inbox")
    page.go_back()
    expect(page.get_by_label("Prompt")).to_have_value("A draft")
    expect(page.get_by_text("Lands by fast-forward")).to_be_visible()
    spwn("session", "merge", session)
    expect(page.get_by_text("Nothing to land")).to_be_visible()
    press(page, "Changes")
    spwn("session", "send", session, "run `mkdir 'x b'; touch 'x b/live'`; sleep 600", "-d")
    expect(page.locator(".diff summary code")).to_have_text("x b/live")

    spwn.start('await spwn.step("long", () => spwn.sleep(1e6));')
    go(page, "Runs", "w")
    press(page, "Timeline")
    expect(page.locator(".timeline .step")).to_contain_text("long")


def test_one_gesture_answers_one_request(spwn, page):
    for _ in range(3):
        spwn("session", "new", "ask to make")
    go(page, "Inbox")
    page.get_by_role("button", name="Allow").first.press("Enter")
    expect(page.get_by_role("article")).to_have_count(2)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Allow").first.click()
    expect(page.get_by_role("article")).to_have_count(1)
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    assert len(spwn.json("inbox")) == 1


def test_questions_are_answered_in_place_by_keyboard_on_a_phone(spwn, page):
    page.set_viewport_size({"width": 360, "height": 640})
    schema = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer", "minimum": 3}}}
    spwn.start(f"""
        const answers = [spwn.ask("a", "Ship {"it" * 99}?", {{ options: ["yes", "no"] }}), spwn.ask("b", "How many?", {{ schema: {json.dumps(schema)} }})];
        return Promise.all(answers);
    """)
    expect(page).to_have_title(re.compile(r"^\(2\) "))
    for key in "123564":
        page.keyboard.press(key)
        expect(page.get_by_role("main")).to_have_attribute("aria-busy", "false")
        assert page.get_by_role("main").evaluate("main => main.scrollWidth <= innerWidth")
    number = page.get_by_role("spinbutton")
    number.fill("2")
    page.get_by_role("button", name="yes").press("Enter")
    expect(page.get_by_role("article")).to_have_count(1)
    number.press("Enter")
    expect(page.get_by_role("article")).to_contain_text("less than the minimum")
    number.fill("4")
    number.press("Enter")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert spwn.wait_for_end()["result"] == ["yes", {"n": 4}]


def test_outside_text_stays_text_everywhere(spwn, page):
    text = json.dumps(HOSTILE)
    spwn.workflow("<b>broken.js", f"throw new Error({text});")
    meta = {"name": HOSTILE, "description": HOSTILE, "inputs": {HOSTILE: {"default": HOSTILE, "description": HOSTILE}}}
    body = f"""
        spwn.log({text}, "\\x1b[31m\\x1b]0;\\u202e");
        await spwn.post({text});
        const session = await spwn.step({text}, async () => (await spwn.sessions.create({{ title: {text}, key: {text} }})).id).then(spwn.sessions.get);
        await session.sh('echo "$T" > "${{T##*script>}}"', {{ env: {{ T: {text} }} }});
        await session.prompt("run `cat '<'*`; say " + {text});
        await session.prompt("ask to " + {text});
        await spwn.ask("q", {text}, {{ options: [{text}] }});
        throw new Error({text});
    """
    spwn.start(body, meta=meta)

    def shows(selector, times=1):
        expect(page.locator(selector).filter(has_text=HOSTILE)).to_have_count(times)
        assert page.evaluate("[window.hit, document.body.querySelectorAll('script, main img, dialog img').length]") == [
            None,
            0,
        ]

    expect(page.get_by_role("article", name="w", exact=True)).to_contain_text("unrestricted")
    shows(".workflow h2, .workflow .about, .workflow pre", 3)
    go(page, "Inbox")
    shows(".item .text, .item .request p", 4)
    press(page, HOSTILE)
    spwn.wait_for_end()
    go(page, "Workflows")
    press(page.get_by_role("article", name="w", exact=True), "Run")
    shows("dialog h2, dialog label span, dialog small", 3)
    confirm(page, "Cancel")
    go(page, "Runs")
    shows("tbody small")
    go(page, "Runs", "w")
    shows(".side pre, .side dt, .side dd, .links a", 4)
    expect(page.locator(".line.info").first).to_contain_text(HOSTILE + r" \u001b]0;\u202e")
    press(page, "Timeline")
    shows(".timeline .name", 3)
    go(page, "Sessions")
    shows("tbody strong, tbody small", 2)
    go(page, "Sessions", HOSTILE)
    page.locator(".tool summary").click()
    shows("h1, .prompt, .reply, .tool pre, .request p, .side dd", 7)
    press(page, "Changes")
    shows(".diff .lines")
    assert not re.search(r"[\x1b\u202e]", spwn("logs", "w").stdout)


@pytest.mark.thorough
def test_a_flood_leaves_the_page_usable_and_many_tabs_share_one_stream(spwn, page, served):
    spwn.start('await spwn.wait("go"); for (let n = 1; n <= 1e5; n++) spwn.log("line", n); await spwn.untilStopped();')
    tabs = [page.context.new_page() for _ in range(7)]
    for tab in tabs:
        tab.goto(served.about["url"])
    page.close()
    go(tabs[-1], "Runs", "w")
    spwn("emit", "w", spwn.json("runs")[0]["id"], "go")
    expect(tabs[-1].locator(".line").last).to_contain_text("line 100000")
    assert tabs[-1].locator(".line").count() <= 300


def test_each_project_keeps_its_own_variables_and_says_so_before_a_run(spwn, browser, serve):
    other = spwn.scratch / "other"
    spwn.write(
        other / ".spwn/workflows/env.js", 'export default async (spwn) => (await spwn.sh("echo key=$MY_KEY.")).stdout;'
    )
    spwn("allow", cwd=other)
    spwn.env["MY_KEY"] = "of-the-served-project"
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(serve().link)
        page.get_by_label("Project").select_option(label="other")
        press(page, "Run")
        expect(page.get_by_role("dialog")).to_contain_text("no coding agent is installed")  # SPWN_AGENT is not its own
        expect(page.get_by_role("dialog")).to_contain_text("only your basic ones")
        assert spwn.json("runs", cwd=other) == []
        confirm(page, "Run")
        expect(page.get_by_text("key=.")).to_be_visible()


def test_signing_in_and_losing_the_server(browser, served):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(served.about["url"])
        expect(page.get_by_text("That token is not right")).to_be_hidden()
        assert page.goto(f"{served.about['url']}/?token=wrong").status == 401
        expect(page.get_by_role("alert")).to_contain_text("That token is not right")
        page.get_by_label("Token").fill(served.about["token"])
        press(page, "Sign in")
        expect(page.get_by_text("No workflows yet")).to_be_visible()
        (cookie,) = context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
        with_cookie = {"Authorization": None, "Cookie": f"{cookie['name']}={cookie['value']}"}
        assert served.request("GET", "/api/runs", **with_cookie)[0] == 200
        assert served.request("GET", "/api/runs", Sec_Fetch_Site="same-site", **with_cookie)[0] == 401
        assert served.request("PUT", "/api/allowed", {"on": True}, Origin="http://127.0.0.1:1", **with_cookie)[0] == 403
        assert "default-src 'none'" in page.reload().headers["content-security-policy"]
        served.close()
        expect(page.get_by_text("The connection to spwn is lost")).to_be_visible()


def test_the_stream_of_changes_is_guarded_like_the_rest(served):
    for status, headers in [
        (401, {"Authorization": None}),
        (403, {"Origin": "https://example.com"}),
        (403, {"Host": "example.com"}),
    ]:
        assert served.request("GET", "/api/changes", **headers)[0] == status
    assert served.request("GET", "/panel/../../pyproject.toml")[0] == 404
    address = urlsplit(served.about["url"])
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(
            f"GET /api/changes HTTP/1.0\r\nHost: {address.netloc}\r\nAuthorization: Bearer {served.about['token']}\r\n\r\n".encode()
        )
        assert b'{"changed": ["*"]}\n' in iter(connection.makefile("rb"))


def test_the_browser_is_opened_with_a_link_that_works_once(spwn, browser):
    spwn.add_program("browse", f"echo \"$1\" > '{spwn.scratch}/opened'")
    spwn.env["BROWSER"] = "browse"
    with spwn.popen("serve") as process:
        link = wait_until(lambda: (file := spwn.scratch / "opened").exists() and file.read_text().strip())
        statuses = []
        for _ in range(2):
            with browser.new_context() as context:
                statuses.append(context.new_page().goto(link).status)
        process.terminate()
        assert statuses == [200, 401] and link not in process.stdout.read()


def test_lists_and_choices_are_asked_for_and_a_child_in_another_project_is_linked(spwn, page):
    spwn.neighbour("other").main('return spwn.ask("q", "Go on?", { options: ["yes"] });', name="child")
    inputs = {
        "repos": {"type": "list", "required": True},
        "level": {"choices": [1, 2], "default": 1},
        "labels": {"type": "list", "choices": ["bug", "docs"], "default": ["bug"]},
    }
    spwn.main('return spwn.call("child", {}, { project: inputs.repos[0] });', meta={"inputs": inputs})
    spwn("allow")
    press(page, "Run")
    page.get_by_label("repos").fill("../other\nb, c\n")
    page.get_by_label("level").select_option(label="2")
    page.get_by_label("docs").check()
    confirm(page, "Run")
    [run] = spwn.json("runs")
    assert run["inputs"] == {"repos": ["../other", "b, c"], "level": 2, "labels": ["bug", "docs"]}

    page.get_by_role("link", name="child/").click()
    expect(page.get_by_role("link", name=run["ref"])).to_be_visible()
    go(page, "Inbox")
    expect(page.locator(".item")).to_have_count(1)
    press(page, "yes")
    assert spwn.wait_for_end()["result"] == "yes"
