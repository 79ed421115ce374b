"""`spwn usage`, budgets by the month and for the whole machine, and what the inbox is told of them."""

import datetime

import pytest

from spwn.core import budgets


def groups(spwn, *flags):
    return [(each["group"], each["turns"], each["tokens"], each["usd"]) for each in spwn.json("usage", *flags)]


def test_usage_counts_each_turn_once_and_outlives_its_runs(spwn):
    other = spwn.neighbour("other")
    assert "No agent has worked" in spwn("usage").stderr
    spwn.main("await spwn.agents.run('spend $0.25; spend 10 tokens');", name="child")
    spwn.result("await spwn.agents.run('spend $1; spend 100 tokens'); await spwn.call('child');")
    spwn("session", "new", "spend 7 tokens")
    other.result("await spwn.agents.run('spend $2; spend 1000 tokens');")
    today = datetime.date.today()

    by_workflow = [("w", 1, 100, 1), ("child", 1, 10, 0.25), (None, 1, 7, None)]
    assert groups(spwn) == by_workflow
    assert groups(spwn, "--by", "project", "--all") == [(str(other.dir), 1, 1000, 2), (str(spwn.dir), 3, 117, 1.25)]
    assert groups(spwn, "--by", "agent", "--since", "2020-01") == [("simulated", 3, 117, 1.25)]
    assert groups(spwn, "--since", str(today + datetime.timedelta(days=2))) == []
    assert abs(datetime.date.fromisoformat(groups(spwn, "--by", "day")[0][0]) - today).days <= 1
    shown = spwn("usage")
    assert shown.stdout.splitlines()[0] == "w\t1\t100\t1.00" and "1 turn" in shown.stderr
    assert "as in 2027-01-31" in spwn("usage", "--since", "01/02/2027", code=2).stderr
    assert "--all" in spwn("usage", cwd=spwn.scratch, code=2).stderr

    spwn.configure(keep_runs_days=0), spwn("shutdown")
    assert spwn.json("runs") == [] and groups(spwn) == by_workflow


def test_the_machines_budget_holds_every_project_and_person_and_the_inbox_is_told_once(spwn):
    other = spwn.neighbour("other")
    (spwn.home / "config.toml").write_text("[budget]\nusd = 1\n")
    spend = "return (await spwn.agents.run('spend $0.42')).code;"

    assert [spwn.result(spend), spwn.json("inbox"), spwn.result(spend)] == [None, [], None]
    assert other.result("return (await spwn.agents.run('spend $0.01')).code;") is None
    other.result(spend)

    [warning], [spent] = spwn.json("inbox"), other.json("inbox")
    assert "over 80% of its budget for the month: $0.84 of $1" in warning["text"]
    assert "all of its budget" in spent["text"] and "[budget] in config.toml" in spent["text"]
    assert spwn.result(spend) == "budget"
    assert "this machine's budget of $1 a month" in spwn("session", "new", "say Hi", code=None).stderr

    (spwn.home / "config.toml").write_text("[budget]\nusd = 5\nper = 'day'\n")
    assert spwn.result(spend) is None and spwn.json("inbox") == other.json("inbox") == []


def test_a_workflows_month_is_shared_by_its_runs(spwn):
    meta, body = {"budget": {"tokens": 100, "per": "month"}}, "return (await spwn.agents.run('spend 90 tokens')).code;"
    assert spwn.result(body, meta=meta) is None
    assert ["w has spent over 80%" in item["text"] for item in spwn.json("inbox")] == [True]
    spwn.result(body, meta=meta)
    assert spwn.result(body, meta=meta) == "budget" and len(spwn.json("inbox")) == 2


@pytest.mark.parametrize(
    ("day", "per", "start", "end"),
    [
        ("2027-12-31", "month", "2027-12-01", "2028-01-01"),
        ("2028-02-29", "month", "2028-02-01", "2028-03-01"),
        ("2027-01-31", "day", "2027-01-31", "2027-02-01"),
    ],
)
def test_a_period_is_the_calendars(monkeypatch, day, per, start, end):
    monkeypatch.setattr(budgets, "now", datetime.datetime.fromisoformat(f"{day}T23:59").timestamp)
    assert list(map(str, budgets.Period.current(per))) == [start, end]
