"""These tests show which of a packet's prompts a command runs, and in what order."""

import pytest

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import PACKET_MANIFEST
from spwn.packets.packet import Packet
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions, select

PROMPTS = {1: "phase: 1", 2: "depends_on: [4]", 3: "phase: 2", 4: "phase: 2"}


@pytest.fixture
def selected(tmp_path):
    (tmp_path / PACKET_MANIFEST).write_text("---\nname: plan\n---\n")
    (tmp_path / "prompts").mkdir()
    for number, fields in PROMPTS.items():
        (tmp_path / "prompts" / f"{number}.prompt.md").write_text(f"---\n{fields}\n---\nWork.")

    def choose(options, progress=None):
        if progress is not None:
            Records(tmp_path).folder.mkdir()
            (Records(tmp_path).folder / "progress.log").write_text(progress)
        packet = Packet(tmp_path, Environment({"HOME": str(tmp_path)})).require_sound()
        prompts, warnings = select(packet, RunOptions.model_validate(options), Records(tmp_path))
        return " ".join(prompt.id for prompt in prompts), " ".join(warnings)

    return choose


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({}, "01 03 04 02"),
        ({"prompts": ["3", "01", "03"]}, "03 01"),
        ({"prompts": ["2", "4"]}, "04 02"),
        ({"phase": 2}, "03 04"),
        ({"from": "2", "through": "3"}, "02 03"),
        ({"phase": 1, "from": "2"}, "02"),
        ({"remaining": True}, "01 03 04 02"),
    ],
)
def test_prompts_are_taken_in_order_and_after_their_chosen_dependencies(selected, options, ids):
    assert selected(options) == (ids, "")


@pytest.mark.parametrize(
    ("options", "ids", "warning"),
    [
        ({"remaining": True}, "01 04 02", ""),
        ({"continue": True}, "04", "--continue leaves behind 01, 02"),
        ({"phase": 2}, "03 04", "03: completed already"),
        ({"prompts": ["3"]}, "03", ""),
        ({}, "01 04 02", "03: completed already, and left out"),
        ({"through": "3"}, "01 02", "03: completed already, and left out"),
        ({"all": True}, "01 03 04 02", "03: completed already, and taken again"),
    ],
)
def test_progress_narrows_the_choice_or_gives_a_warning(selected, options, ids, warning):
    found, warnings = selected(options, "01:completed:2027\n03:completed:2027\n01:failed:2027\n")
    assert found == ids and (warning in warnings if warning else not warnings)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"prompts": ["9"]}, "no prompt 09"),
        ({"through": "9"}, "no prompt 09"),
        ({"phase": 3}, "no prompt in phase 3"),
        ({"remaining": True}, "not progress"),
    ],
)
def test_a_choice_that_cannot_be_made_is_refused(selected, options, said):
    with pytest.raises(SpwnError, match=said):
        selected(options, "damaged\n")
