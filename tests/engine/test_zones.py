"""What a `TZ` variable means."""

from datetime import datetime
from importlib.resources import files

import pytest

from spwn.engine.zones import zone_of

HOUR = 3_600_000
WINTER, SUMMER = (datetime.fromisoformat(f"2024-{month}-15T00:00Z").timestamp() * 1000 for month in ("01", "07"))


def hours_ahead(variable):
    zone = zone_of(variable)
    return zone.offset_at(WINTER) / HOUR, zone.offset_at(SUMMER) / HOUR


@pytest.mark.parametrize(
    ("variable", "hours", "name"),
    [
        ("Europe/Paris", (1, 2), "Europe/Paris"),
        (":Asia/Tokyo", (9, 9), "Asia/Tokyo"),
        ("posix/Asia/Tokyo", (9, 9), "Asia/Tokyo"),
        ("JST-9", (9, 9), None),
        ("UTC+3", (-3, -3), None),
        ("<+0530>-5:30", (5.5, 5.5), None),
        ("CET-1CEST", (1, 2), None),
        ("AEST-10AEDT,M10.1.0,M4.1.0/3", (11, 10), None),
        *((nonsense, (0, 0), "UTC") for nonsense in ("", ":", "No/Such", "Europe", "../x", "/", "/dev/zero", "AAA-99")),
    ],
)
def test_a_zone_is_a_name_or_rules_or_else_utc(variable, hours, name):
    assert (hours_ahead(variable), zone_of(variable).name) == (hours, name)


def test_a_zone_can_be_a_file_even_a_damaged_one(tmp_path):
    data, file = files("tzdata").joinpath("zoneinfo/Asia/Tokyo").read_bytes(), tmp_path / "zone"
    for length in range(len(data) + 1):
        file.write_bytes(data[:length])
        assert hours_ahead(str(file)) in [(0, 0), (9, 9)]
    assert hours_ahead(f":{file}") == (9, 9)


def test_a_change_of_offset_is_found_to_the_second():
    change = 1_710_054_000_000
    found = zone_of("America/New_York").offsets_between(change - 50 * HOUR, change + HOUR)
    assert found == (-5 * HOUR, change, -4 * HOUR)
