"""A run has its own time zone and locale, wherever its code runs."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.atp.test_protocol import Raw
from tests.runs.test_durable import event_workflow, rests_as

TOKYO_IN_GERMAN = {"TZ": "Asia/Tokyo", "LANG": "de_DE.UTF-8"}
HOUR_AND_NUMBER = "return [new Date(0).getHours(), (1234.5).toLocaleString()];"


def machines_hour():
    return int(subprocess.check_output([sys.executable, "-c", "import time; print(time.localtime(0).tm_hour)"], env={}))


def test_a_run_does_not_get_the_region_of_whoever_started_the_server(spwn):
    assert spwn.result(HOUR_AND_NUMBER, env={"TZ": "<+13>-13", "LANG": "de_DE.UTF-8"}) == [13, "1.234,5"]
    assert spwn.result(HOUR_AND_NUMBER) == [machines_hour(), "1,234.5"]
    assert spwn.result(HOUR_AND_NUMBER, env={"TZ": "America/New_York", "LC_ALL": "de_CH"})[0] == 19


def test_the_settings_give_a_zone_to_a_run_that_has_none(spwn):
    (spwn.home / "config.toml").write_text('[env]\nTZ = "Asia/Tokyo"\n')
    assert spwn.result(HOUR_AND_NUMBER)[0] == 9
    assert spwn.result(HOUR_AND_NUMBER, env={"TZ": ""})[0] == 0


@pytest.mark.shared_server
def test_a_time_that_is_skipped_or_repeated_has_the_offset_from_before_the_change(spwn):
    body = 'return [new Date(2024, 2, 10, 3), new Date(2024, 2, 10, 2, 30), new Date("2024-11-03T01:30")];'
    expected = ["2024-03-10T07:00:00.000Z", "2024-03-10T07:30:00.000Z", "2024-11-03T05:30:00.000Z"]
    assert spwn.result(body, env={"TZ": "America/New_York"}) == expected


@pytest.mark.shared_server
def test_intl_agrees_with_date_in_a_zone_that_has_no_name(spwn):
    body = """
        const summer = new Date("2024-07-01T12:00Z");
        return [summer.getHours(), summer.toLocaleTimeString("en-GB", { timeZoneName: "short" })];
    """
    assert spwn.result(body, env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}) == [14, "14:00:00 GMT+2"]


def test_a_wake_has_the_runs_region_and_formats_the_recorded_time(spwn):
    event_workflow(spwn, """
        const inStep = await spwn.step("first use", async () => [await null, (1234.5).toLocaleString(), await spwn.sh("true")][1]);
        const clock = new Intl.DateTimeFormat(undefined, { minute: "numeric", second: "numeric", fractionalSecondDigits: 3 });
        const seen = [clock.format(), clock.formatToParts(), Date(), new Date(0).toLocaleString()];
        const before = await spwn.step("before", () => seen);
        await spwn.wait("pause", { events: ["end"] });
        return { inStep, before, seen };
    """)  # fmt: skip
    spwn("emit", "w", "r", "go", env=TOKYO_IN_GERMAN)
    rests_as(spwn, "parked")
    spwn("shutdown")
    spwn("emit", "w", "r", "end", env={"TZ": "America/New_York"})
    result = rests_as(spwn, "finished")["result"]
    assert result["seen"] == result["before"]
    assert [result["inStep"], result["seen"][-1]] == ["1.234,5", "1.1.1970, 09:00:00"]


@pytest.mark.shared_server
def test_the_top_level_can_use_intl_while_meta_is_read(spwn):
    spwn.workflow(
        "w.js", "export const meta = { description: (1e6).toLocaleString('en-IN') }; export default () => {};"
    )
    assert "10,00,000" in spwn("list").stdout  # in a worker process, as the project is not allowed yet
    spwn.workflow(
        "w.js", "export const meta = { description: (1e7).toLocaleString('en-IN') }; export default () => {};"
    )
    spwn("allow")
    assert "1,00,00,000" in spwn("list").stdout


@pytest.mark.shared_server
def test_a_workflows_test_has_the_commands_region_and_the_virtual_clock(spwn):
    spwn.main(
        'await spwn.sleep(86_400_000); return new Intl.DateTimeFormat(undefined, { dateStyle: "long" }).format();'
    )
    spwn.write(".spwn/tests/w.test.js", """
        import { expect, test } from "spwn:test";
        test(`hour ${new Date(0).getHours()}`, async (t) => {
          await t.setTime(new Date(2030, 2, 1, 1));
          expect(new Date().toISOString()).toBe("2030-02-28T16:00:00.000Z");
          expect((await t.run("w")).result).toBe("2. März 2030");
        });
    """)  # fmt: skip
    [test] = spwn.json("test", "--allow", env=TOKYO_IN_GERMAN)["tests"]
    assert (test["name"], test["status"]) == ("hour 9", "passed")


def test_an_atp_script_has_the_region_of_spwn_serve(spwn, serve):
    spwn("list", env={"TZ": "America/New_York"})
    spwn.env |= TOKYO_IN_GERMAN
    _, answer = Raw(serve())("execute", {"code": HOUR_AND_NUMBER})
    assert answer["result"] == [9, "1.234,5"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's libraries")
def test_icu_is_loaded_only_by_a_run_that_needs_it(spwn):
    spwn.result('return [new Date(2024, 0, 1).getDay(), new Date("2024-01-01").toISOString()];')
    assert not has_icu(spwn.server())
    spwn.result("return (1).toLocaleString();")
    assert has_icu(spwn.server())


def has_icu(process):
    return any("icu4py" in Path(each.path).parts for each in process.memory_maps())
