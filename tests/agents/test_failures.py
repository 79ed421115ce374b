"""Classifying an agent's failure, and reading when a usage limit ends."""

from datetime import datetime, timedelta

import pytest

from spwn.agents.definitions import Agent, Definition
from spwn.agents.failures import classify, is_limit_message, reset_time, translate
from spwn.core.errors import SpwnError

AGENT = Agent("mine", Definition(command=["mine"], name="Mine"), ["mine"], True)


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


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("Rate limit reached on tokens per min (TPM). Please try again in 500ms.", 0.5),
        ("Quota exceeded. Please retry in 250 milliseconds.", 0.25),
        ("Rate limit reached. Please try again in 1m30s.", 90),
        ("Rate limit reached. Please try again in 20s. See your account for more.", 20),
    ],
)
def test_a_short_rate_limit_ends_when_the_provider_says(text, seconds):
    now = datetime.fromisoformat("2027-01-02T10:00:00+00:00")
    assert reset_time(text, now) == now + timedelta(seconds=seconds)


def test_a_reply_that_talks_about_limits_is_a_reply():
    assert not is_limit_message("I changed the banner to say: You've hit your limit.")
    assert not is_limit_message("Usage limit reached banner added.")


@pytest.mark.parametrize(
    ("rpc_code", "message", "data", "error_code", "name"),
    [
        (-32003, "No", None, "usage-limit", "provider_rate_limit"),
        (429, "No", None, "usage-limit", "provider_rate_limit"),
        (-32603, "No", {"errorKind": "rate_limit"}, "usage-limit", "provider_rate_limit"),
        (-32603, "No", {"details": "Quota exceeded"}, "usage-limit", "provider_rate_limit"),
        (-32000, "Overloaded: too many requests", None, "usage-limit", "provider_rate_limit"),
        (-32000, "No", None, "agent-login", "provider_auth_claim"),
        (-32603, "No", {"errorKind": "authentication_failed"}, "agent-login", "provider_auth_claim"),
        (None, "status 401 Unauthorized", None, "agent-login", "provider_auth_claim"),
        (-32002, "No", None, "not-found", None),
        (-32603, "no rollout found", None, "not-found", None),
        (-32603, "The model is Overloaded", None, "agent-error", "provider_capacity"),
        (-32603, "timed out under high demand", None, "agent-error", "provider_capacity"),
        (-32603, "A guardrail stopped it", None, "agent-error", "guardrail_blocked"),
        (-32603, "read ECONNRESET", None, "agent-error", "transport_disconnect"),
        (-32603, "Request timed out", None, "agent-error", "transport_timeout"),
        (-32603, "Protocol error", None, "agent-error", "protocol_error"),
        (-32603, "line 401 is wrong", "not a mapping", "agent-error", "provider_runtime_claim"),
    ],
)
def test_an_agents_error_gets_an_error_code_and_a_class(rpc_code, message, data, error_code, name):
    error = translate(AGENT, rpc_code, message, data)
    assert (error.code, classify(error)) == (error_code, name)


@pytest.mark.parametrize(
    ("error_code", "name"),
    [
        ("agent-exited", "transport_disconnect"),
        ("agent-silent", "transport_timeout"),
        ("timeout", "transport_timeout"),
        ("budget", None),
        ("commit-failed", None),
    ],
)
def test_what_spwn_sees_for_itself_is_classified_by_its_code_and_not_its_words(error_code, name):
    assert classify(SpwnError(error_code, "overloaded")) == name


@pytest.mark.parametrize(
    ("details", "said"), [("why", "Mine failed: It broke: why"), ("broke", "Mine failed: It broke")]
)
def test_the_message_names_the_agent_and_gives_the_details_once(details, said):
    assert translate(AGENT, -32603, "Internal error: It broke", {"details": details}).message == said


@pytest.mark.parametrize(("data", "at_ms"), [({"resetsAt": 1798884000}, 1798884000_000), (None, None)])
def test_a_usage_limit_says_when_it_ends_if_the_agent_did(data, at_ms):
    assert translate(AGENT, 429, "No", data).details == {"resetsAt": at_ms}


@pytest.mark.parametrize(
    ("text", "resets"),
    [
        ("limit reached|1798761600", "2027-01-01T00:00:00Z"),
        ("retry after 1.5s", "2026-12-30T10:00:01.5Z"),
        ("resets in 2h 5m", "2026-12-30T12:05:00Z"),
        ("resets 12am", "2026-12-31T00:00:00Z"),
        ("resets 12pm", "2026-12-30T12:00:00Z"),
        ("resets 9:45am", "2026-12-30T09:45:00Z"),
        ("resets 9:15am", "2026-12-31T09:15:00Z"),
        ("resets Jan 2, 3pm", "2027-01-02T15:00:00Z"),
        ("resets Feb 30, 3pm", None),
        ("resets soon", None),
    ],
)
def test_a_reset_time_is_the_next_such_moment_unless_it_has_only_just_passed(text, resets):
    now = datetime.fromisoformat("2026-12-30T10:00:00Z")
    assert reset_time(text, now) == (resets and datetime.fromisoformat(resets))
