"""These tests show what a prompt takes from its body where its front matter is silent."""

import pytest

from spwn.core.environment import Environment
from spwn.core.project import PACKET_MANIFEST
from spwn.packets import prompts
from spwn.packets.manifest import Manifest


@pytest.mark.parametrize(
    ("text", "name", "commit", "checks"),
    [
        ("Work.", "Add Tests", "feat: Add Tests", []),
        ("---\nname: Given\n---\n# Title", "Given", "feat: Given", []),
        ("```sh\n# install\n```\n# Title\n## Mission\n\nfix: it\nMore.", "Title", "fix: it", []),
        (
            "## Validation Commands\n- `a`\n```sh\n# note\n```\n* b",
            "Add Tests",
            "feat: Add Tests",
            ["commands a", "commands b"],
        ),
        ("```md\n## Validation Commands\n- sample\n```", "Add Tests", "feat: Add Tests", []),
        ("```\nnever closed\n## Validation Commands\n- a", "Add Tests", "feat: Add Tests", ["commands a"]),
    ],
)
def test_the_body_gives_the_name_the_commit_message_and_the_commands(tmp_path, text, name, commit, checks):
    (tmp_path / PACKET_MANIFEST).write_text("---\nname: plan\n---\n")
    (file := tmp_path / "01_add-tests.prompt.md").write_text(text)
    prompt = prompts.read(file, Manifest.read(tmp_path, Environment({"HOME": str(tmp_path)})), {})
    found = [f"{clause} {entry.subject}" for clause, entry in prompt.contract.entries()]
    assert (prompt.name, prompt.commit, found) == (name, commit, checks)
