"""Classifying an agent's failure, and reading when a usage limit ends."""

from datetime import datetime

import pytest

from spwn.agents.failures import is_limit_message, reset_time


@pytest.mark.parametrize(
    ("text", "resets"),
    [
        ("You've hit your limit · resets 3pm (Europe/Paris)", "2027-01-02T14:00:00+00:00"),
        ("You’ve hit your usage limit. Upgrade, or try again at 9:05 AM.", "2027-01-03T09:05:00+00:00"),
        ("You've hit your usage limit. Try again in 1 day 2 hours 30 minutes.", "2027-01-03T12:30:00+00:00"),
        ("5-hour limit reached, until 2027-01-02T11:00:00Z", "2027-01-02T11:00:00+00:00"),
        ("Weekly limit reached · resets Jan 5, 3pm", "2027-01-05T15:00:00+00:00"),
        ("You've hit your usage limit. Try again at Jan 5th, 2027 3:00 PM.", "2027-01-05T15:00:00+00:00"),
        ("You've hit your limit · resets 10am", "2027-01-02T10:00:00+00:00"),
        ("Usage limit reached · resets 3pm (No/Where)", None),
    ],
)
def test_reset_times_are_read_from_agents_words(text, resets):
    now = datetime.fromisoformat("2027-01-02T10:00:00+00:00")
    assert is_limit_message(text) and reset_time(text, now) == (resets and datetime.fromisoformat(resets))


def test_a_reply_that_talks_about_limits_is_a_reply():
    assert not is_limit_message("I changed the banner to say: You've hit your limit.")
    assert not is_limit_message("Usage limit reached banner added.")
