"""When `meta.schedule` is next due."""

from datetime import datetime

import pytest

from spwn.core.errors import SpwnError
from spwn.core.models import parse
from spwn.runs.schedule import Schedule


def in_ms(moment):
    return int(datetime.fromisoformat(moment).timestamp() * 1000)


@pytest.mark.parametrize(
    ("cron", "zone", "after", "due"),
    [
        ("*/15 * * * *", "UTC", "2027-01-02T10:14:59.999Z", "2027-01-02T10:15Z"),
        ("*/15 * * * *", "UTC", "2027-01-02T10:15Z", "2027-01-02T10:30Z"),
        ("0 9 * * MON", "Europe/Paris", "2027-01-02T10:00Z", "2027-01-04T08:00Z"),
        ("0 0 29 2 *", "UTC", "2027-01-02T10:00Z", "2028-02-29T00:00Z"),
        pytest.param("30 2 * * *", "Europe/Paris", "2027-03-27T12:00Z", "2027-03-28T01:00Z", id="skipped hour"),
        pytest.param("30 2 * * *", "Europe/Paris", "2027-10-31T00:30Z", "2027-11-01T01:30Z", id="repeated hour"),
        pytest.param("30 2 * * *", "Europe/Paris", "2027-10-31T01:10Z", "2027-11-01T01:30Z", id="in repeated hour"),
    ],
)
def test_the_next_time_is_strictly_later_and_on_the_zones_clock(cron, zone, after, due):
    assert Schedule(cron=cron, timezone=zone).next_after(in_ms(after)) == in_ms(due)


def test_the_zone_of_the_tz_variable_is_kept_like_a_named_one():
    after = in_ms("2030-03-30T12:00Z")
    assert Schedule(cron="30 2 * * *").next_after(after, "Europe/Paris") == in_ms("2030-03-31T01:00Z")


@pytest.mark.parametrize(
    ("variable", "due"),
    [
        ("JST-9", "2030-07-01T15:00Z"),
        (":Asia/Tokyo", "2030-07-01T15:00Z"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2030-07-01T22:00Z"),
        ("", "2030-07-02T00:00Z"),
        ("No/Such", "2030-07-02T00:00Z"),
    ],
)
def test_a_schedule_reads_the_tz_variable_as_a_run_does(variable, due):
    assert Schedule(cron="0 0 * * *").next_after(in_ms("2030-07-01T12:00Z"), variable) == in_ms(due)


@pytest.mark.parametrize(
    ("nickname", "due"),
    [
        ("@hourly", "2027-02-02T11:00Z"),
        ("@daily", "2027-02-03T00:00Z"),
        ("@midnight", "2027-02-03T00:00Z"),
        ("@weekly", "2027-02-07T00:00Z"),
        ("@monthly", "2027-03-01T00:00Z"),
        ("@yearly", "2028-01-01T00:00Z"),
        ("@annually", "2028-01-01T00:00Z"),
    ],
)
def test_crons_nicknames_are_schedules(nickname, due):
    assert parse(Schedule, nickname, "schedule").next_after(in_ms("2027-02-02T10:14Z"), "UTC") == in_ms(due)


def test_an_expression_alone_is_a_schedule():
    assert parse(Schedule, "0 9 * * *", "schedule") == Schedule(cron="0 9 * * *")


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("daily", "not a cron expression"),
        ("@reboot", "use one of @hourly"),
        ("61 * * * *", "not a cron expression"),
        ({"cron": "* * * * *", "timezone": "Paris"}, "not a time zone"),
    ],
)
def test_a_schedule_that_cannot_be_kept_is_refused(written, said):
    with pytest.raises(SpwnError, match=said):
        parse(Schedule, written, "schedule")
