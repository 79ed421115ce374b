"""What lands from the panel is what it has shown, and it shows how work stands."""

import re

from playwright.sync_api import expect

from tests.panel.gestures import confirm, go, press
from tests.support.project import alive, wait_until
from tests.support.upkeep import shelved_by_gc, with_its_own_cache

HOOK = ".spwn/hooks/session-integrate.sh"


def new_session(spwn, prompt, title):
    return spwn.json("session", "new", prompt, "--title", title)


def test_cancel_stops_the_checks_and_a_failed_check_is_shown(spwn, page):
    spwn.write(HOOK, f"echo $$ > '{spwn.scratch}/check'; exec sleep 600")
    spwn("allow")
    new_session(spwn, "write a.txt A", "Work")
    base, dialog, own = spwn.git("rev-parse", "main"), page.get_by_role("dialog"), spwn.write("a.txt", "mine")
    go(page, "Sessions", "Work")
    press(page, "Merge")
    expect(dialog).to_contain_text("It may be refused: you have uncommitted work in a.txt")
    own.unlink()
    press(dialog, "Merge")
    expect(dialog.get_by_role("status")).to_contain_text("Running the checks")
    check = spwn.pid_from("check")
    confirm(page, "Cancel")
    expect(page.get_by_text("Merge was cancelled")).to_be_visible()
    wait_until(lambda: not alive(check))

    spwn.write(HOOK, "echo 3 tests fail; exit 1")
    press(page, "Merge")
    press(dialog, "Merge")
    expect(dialog.get_by_role("alert")).to_contain_text("3 tests fail")
    assert spwn.git("rev-parse", "main") == base

    spwn.write(HOOK, "true")
    confirm(page, "Merge")
    assert (spwn.dir / "a.txt").exists()
    go(page, "Landing")
    expect(page.locator(".entries .pill")).to_have_text(["passed", "failed", "stopped"])


def test_nothing_lands_or_is_agreed_to_but_what_was_shown(spwn, page):
    session = new_session(spwn, "write a.txt A", "Work")
    dialog = page.get_by_role("dialog")
    go(page, "Sessions", "Work")
    for action, unseen in [("Mark ready", ".envrc"), ("Merge", "b.txt")]:
        press(page, action)
        expect(dialog.get_by_label("Changed files")).to_contain_text("a.txt")
        spwn("session", "send", session["id"], f"write {unseen} unseen")
        press(dialog, action)
        expect(dialog.get_by_role("alert")).to_contain_text("no longer those that were shown")
        confirm(page, "Cancel")
        expect(page.locator(".tally")).to_contain_text("2files" if action == "Mark ready" else "3files")
    assert spwn.git("ls-files") == "README.md" and not spwn.json("sessions")[0]["ready"]
    press(page, "Merge")
    expect(dialog).to_contain_text(re.compile(r"You also agree to changes in protected paths.*\.envrc"))
    confirm(page, "Merge")
    assert spwn.git("ls-files").split() == [".envrc", "README.md", "a.txt", "b.txt"]


def test_an_open_conflict_is_shown_aborted_and_resolved_by_hand(spwn, page):
    worktree = new_session(spwn, "write README.md theirs", "Work")["cwd"]
    spwn.commit({"README.md": "ours\n", "base.txt": "of the base\n"})
    go(page, "Sessions", "Work")
    press(page, "Sync with main")
    expect(page.locator(".side")).to_contain_text("A sync has left conflicts open in:README.md")
    expect(page.get_by_role("button", name="Merge")).to_be_disabled()
    press(page, "Abort the sync")
    confirm(page, "Abort the sync")
    expect(page.locator(".side")).to_contain_text("It would conflict in:README.md")
    expect(page.get_by_role("button", name="Merge")).to_be_disabled()

    press(page, "Sync with main")
    expect(page.get_by_role("button", name="Abort the sync")).to_be_visible()
    spwn.write(f"{worktree}/README.md", "both\n"), spwn.write(f"{worktree}/extra.txt", "by hand\n")
    press(page, "Changes")
    expect(page.locator(".diff summary code")).to_have_text(["README.md", "extra.txt"])
    expect(page.locator(".diff .lines .added")).to_have_text([re.compile(r"\+both"), re.compile(r"\+by hand")])
    expect(page.locator(".tally")).to_contain_text("2files")

    page.locator(".diff summary").first.click()
    spwn.write(f"{worktree}/a-long.txt", "line\n" * 2000), spwn.write(f"{worktree}/short.txt", "line\n")
    press(page, "Changes")
    expect(page.locator(".diff[open] summary code")).to_have_text(["extra.txt", "short.txt"])
    press(page, "Merge")
    confirm(page, "Merge")
    assert (spwn.dir / "extra.txt").exists()


def test_each_kind_of_change_is_named_and_a_diff_that_fails_says_why(spwn, page):
    spwn.commit({"run.sh": "true\n", "image": b"\0one", "dos": b"a\r\nb\r\n", "ends": b"a\nb\n", "old": "same\n"})
    spwn.git("branch", "topic")
    worktree = spwn.json("session", "new", "run `chmod +x run.sh; mv old new; ln -s new link`", "--base", "topic")[
        "cwd"
    ]
    disguised = b"a\r\nc\rdiff --git a/x b/x\r\n\x1b[8mhidden\r\n"
    for name, content in {"image": b"\0two", "dos": disguised, "ends": b"a\r\nb\r\n"}.items():
        spwn.write(f"{worktree}/{name}", content)
    go(page, "Sessions", "chmod")
    press(page, "Changes")
    expect(page.locator(".diff summary")).to_have_text(
        [
            "dos+2−1",
            "endsline ends changed+2−2",
            "imagebinary",
            "linknewsymbolic link+1−0",
            "old → newrenamed",
            "run.shmade executable",
        ]
    )
    expect(page.locator(".diff").first).to_contain_text(r"\u001b[8mhidden")

    spwn.git("branch", "-D", "topic")
    page.reload()
    expect(page.get_by_role("alert").filter(has_text="could not be worked out")).to_contain_text("topic")
    expect(page.get_by_role("button", name="Merge")).to_be_disabled()


def test_the_list_tells_landed_from_unlanded_and_deleted_work_is_restored(spwn, page):
    spwn("session", "merge", new_session(spwn, "write a.txt A", "First")["id"])
    new_session(spwn, "write b.txt B", "Second")
    assert len(shelved_by_gc(with_its_own_cache(spwn))) == 2
    go(page, "Sessions")
    expect(page.locator(".sessions td:nth-child(3)")).to_have_text(["not landed", "landed"])
    page.get_by_role("link", name="Second").click()
    expect(page.locator(".tally")).to_contain_text("1file")
    assert spwn.worktrees() == [], "a look does not make a shelved folder again"
    press(page, "Delete")
    confirm(page, "Delete")
    press(page, "Deleted")
    page.reload()
    expect(page.locator(".deleted")).to_contain_text("Second")
    press(page, "Restore")
    press(page, "Changes")
    expect(page.locator(".diff summary code")).to_have_text("b.txt")


def test_the_queue_its_batches_and_what_waits_for_consent(spwn, page):
    spwn.write(HOOK, "if [ -e bad ]; then echo bad is there; exit 1; fi")
    spwn("new", "queue", "--example", "merge-queue")
    spwn.result("""
        for (const name of ["a", "b", "bad", ".envrc"]) await (await spwn.sessions.create({ title: `Add ${name}` })).prompt(`write ${name} x`);
    """)
    go(page, "Landing")
    part = lambda name: page.locator(".part").filter(has=page.get_by_role("heading", name=name, exact=True))  # noqa: E731
    expect(part("In the queue").locator(".pill")).to_have_text(["waiting"] * 4)

    spwn("run", "queue", "--detach")
    expect(part("In the queue").get_by_role("listitem")).to_have_text([re.compile("Add bad.*held up.*failed")])
    expect(part("Batches").get_by_role("listitem").last).to_have_text(re.compile("3 sessions on main.*failed"))
    part("Batches").locator("summary").last.click()
    expect(part("Batches").get_by_text("bad is there").last).to_be_visible()
    expect(part("Landed").get_by_role("link")).to_have_count(2)

    [asking] = [item for item in spwn.json("inbox") if item["session"]]
    spwn("reply", asking["id"], "")
    page.reload()
    part("Waiting for your consent").get_by_role("link", name="Review").click()
    expect(page.locator(".diff summary code")).to_have_text(".envrc")
    expect(page.locator(".side")).to_contain_text("Protected paths wait for your consent.envrc")
    press(page, "Mark ready")
    confirm(page, "Mark ready")
    wait_until((spwn.dir / ".envrc").exists)
