"""Ordinary JavaScript gives Node's answer, or throws."""

from pathlib import Path

import icu4py
import pytest

from tests.runtime.expressions import Expressions, in_node, program_for

pytestmark = pytest.mark.shared_server

EDGE_CASES = Path(__file__).with_name("edge_cases.txt").read_text("utf-8").splitlines()


@pytest.fixture
def agree(spwn):
    """Checks that each expression has the same value, or throws the same kind of error, in a run and in Node."""
    node, icu = in_node("return [process.versions.node, process.versions.icu].map((v) => parseInt(v));", {})
    if (node, icu) != (22, icu4py.icu_version_info[0]):
        pytest.skip(f"needs Node 22 with ICU {icu4py.icu_version_info[0]}, since the wording of locales changes")

    def check(expressions, variables):
        body = program_for(expressions)
        ours, theirs = spwn.result(body, env=variables), in_node(body, variables)
        assert [each for each in zip(expressions, ours, theirs, strict=True) if each[1] != each[2]] == []
        return ours

    return check


@pytest.mark.parametrize(
    ("seed", "variables"),
    [
        (1, {"TZ": "America/New_York", "LANG": "C.UTF-8"}),
        (2, {"TZ": "Europe/Berlin", "LANG": "de_DE.UTF-8"}),
        (3, {"TZ": "Australia/Lord_Howe", "LANG": "de_DE.UTF-8", "LC_ALL": "en_AU.UTF-8"}),
    ],
)
def test_what_reports_and_schedules_use_agrees_with_node(agree, seed, variables):
    answers = agree(Expressions(seed).some(400), variables)
    assert sum(answer.endswith("Error") for answer in answers) < 40


def test_edge_cases_and_mistakes_agree_with_node(agree):
    agree(EDGE_CASES, {"TZ": "America/New_York"})


def test_locales_zones_and_options_are_heeded(spwn):
    assert spwn.result("""return [
        (1234567.891).toLocaleString("en-US"),
        new Date("2024-03-10T20:00Z").toLocaleDateString("en-CA", { timeZone: "Asia/Tokyo" }),
        "v10".localeCompare("v9", "en", { numeric: true }),
    ];""") == ["1,234,567.891", "2024-03-11", 1]


def test_what_is_not_supported_throws(spwn):
    unsupported = [
        "new Intl.Segmenter()",
        "new Intl.NumberFormat().formatRange(1, 2)",
        "/(a)/.test('a') && RegExp.$1",
        "new Date(8.64e15).getHours()",
    ]
    assert spwn.result(program_for(unsupported), env={"TZ": "Asia/Tokyo"}) == ["TypeError"] * 3 + ["RangeError"]


def test_a_sort_of_more_text_than_its_keys_have_room_for_is_right(spwn):
    assert spwn.result("""
        const names = Array.from({ length: 300 }, (_, n) => `${"x".repeat(10_000)} ${(n * 7) % 300}`);
        return names.sort(new Intl.Collator("en", { numeric: true }).compare).map((name) => +name.split(" ")[1]);
    """) == list(range(300))


def test_a_stack_starts_with_the_error_which_the_log_shows_once(spwn):
    stack = spwn.result("""
        const error = new TypeError("boom\\n    at sea");
        spwn.log(error);
        Error.captureStackTrace(error);
        error.message = "changed";
        spwn.log(error);
        return new TypeError("boom").stack;
    """)
    heading, frame = stack.splitlines()
    first, second = spwn.log()
    assert heading == "TypeError: boom" and "w.js:" in frame
    assert first.count("boom") == first.count("at sea") == first.count("w.js:") == 1
    assert second.startswith("TypeError: changed\n") and "boom" not in second and "spwn:" not in second
