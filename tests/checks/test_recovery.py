"""The bounds and delays of the retry policy."""

import pytest

from spwn.agents.failures import FAILURE_CLASSES
from spwn.checks.recovery import NEVER_RETRIED, RETRIES, Failure, Recovery, Retry
from spwn.core.errors import SpwnError
from spwn.core.models import parse

CAPACITY = Failure.of_class("provider_capacity")


def test_every_class_that_is_recognised_has_a_policy():
    assert {each.name for each in FAILURE_CLASSES} - {None} <= {*RETRIES, *NEVER_RETRIED}


@pytest.mark.parametrize(
    ("error", "failure"),
    [
        (SpwnError("agent-exited", "gone"), Failure("transport_disconnect", True, True)),
        (SpwnError("agent-error", "overloaded"), Failure("provider_capacity", True, False)),
        (SpwnError("agent-error", "guardrail"), Failure("guardrail_blocked", False, False)),
        (SpwnError("agent-error", "guardrail", failure=CAPACITY._asdict()), CAPACITY),
        (SpwnError("budget", "spent"), None),
    ],
)
def test_a_failure_goes_by_its_class_unless_the_error_states_one(error, failure):
    assert Failure.of(error) == failure


@pytest.mark.parametrize(
    ("settings", "failure", "limit"),
    [
        ({}, CAPACITY, 5),
        ({}, Failure.of_class("transport_timeout"), 4),
        ({}, Failure.of_class("made_up"), 3),
        ({"max_attempts": 0}, CAPACITY, 0),
        ({"max_attempts": 1, "class_attempts": {"provider_capacity": 9}}, CAPACITY, 9),
        ({"max_attempts": 1, "class_attempts": {"unknown": 9}}, CAPACITY, 1),
        ({"class_attempts": {"guardrail_blocked": 9}}, Failure.of_class("guardrail_blocked"), 0),
        ({}, CAPACITY._replace(most_retries=2), 2),
        ({}, CAPACITY._replace(most_retries=9), 5),
    ],
)
def test_the_most_specific_bound_limits_the_retries(settings, failure, limit):
    assert Retry(**settings).limit(failure) == limit


@pytest.mark.parametrize(
    ("number", "stated_ms", "seconds"), [(1, None, 1), (3, None, 4), (1000, None, 30), (2, 0, 0), (3, 60_000, 60)]
)
def test_the_delay_doubles_up_to_its_cap_and_jitter_takes_off_at_most_half(number, stated_ms, seconds):
    failure = CAPACITY._replace(delay_ms=stated_ms)
    assert Retry(jitter=False).seconds_before(number, failure) == seconds
    assert all(seconds / 2 <= Retry().seconds_before(number, failure) <= seconds for _ in range(20))


@pytest.mark.parametrize(
    "bounded",
    [
        lambda n: {"resume_attempts": n},
        lambda n: {"retry": {"max_attempts": n}},
        lambda n: {"retry": {"class_attempts": {"unknown": n}}},
        lambda n: {"repair": {"max_attempts": n}},
    ],
    ids=["resumes", "retries", "class", "repairs"],
)
def test_a_bound_is_from_none_to_a_thousand(bounded):
    assert parse(Recovery, bounded(0), "recovery") != parse(Recovery, bounded(1000), "recovery")
    for count in (-1, 1001):
        with pytest.raises(SpwnError, match="recovery"):
            parse(Recovery, bounded(count), "recovery")


def test_a_misspelt_class_is_corrected():
    Retry(class_attempts={"provider_capacity": 1}).require_known_classes("recovery")
    with pytest.raises(SpwnError, match="did you mean 'provider_capacity'"):
        Retry(class_attempts={"provider_capcity": 1}).require_known_classes("recovery")
