"""Which new files an automatic commit leaves out."""

import os

import pytest

from spwn.git.held_back import is_held_back

KEY = "-----BEGIN RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("name", "held"),
    [
        *((name, True) for name in (".env", ".ENV.local", "id_ed25519", "site.p12", "putty.PPK")),
        *((name, False) for name in (".env.example", ".envrc", "id_rsa.pub", "env.py")),
    ],
)
def test_a_secret_is_known_by_its_name(tmp_path, name, held):
    (tmp_path / name).touch()
    assert is_held_back(tmp_path / name) == held


@pytest.mark.parametrize(
    ("text", "held"),
    [
        (KEY, True),
        (f"\ufeff{KEY}", True),
        (f"Bag Attributes\n{KEY}", True),
        (f'{{"private_key": "{KEY}', True),
        (f'HEADER = "{KEY}"', False),
        ("-----BEGIN PUBLIC KEY-----", False),
    ],
)
def test_a_private_key_is_known_by_its_content_and_a_mention_is_not_one(tmp_path, text, held):
    (tmp_path / "file").write_bytes(text.encode())
    assert is_held_back(tmp_path / "file") == held


@pytest.mark.parametrize(("size", "held"), [(50 << 20, False), ((50 << 20) + 1, True)])
def test_a_file_over_fifty_megabytes_is_held_back(tmp_path, size, held):
    with (tmp_path / "file").open("wb") as file:
        file.truncate(size)
    assert is_held_back(tmp_path / "file") == held


def test_a_folder_is_held_back_and_a_link_a_pipe_or_a_missing_file_is_not(tmp_path):
    (tmp_path / "key").write_text(KEY)
    (tmp_path / "link").symlink_to("key")
    os.mkfifo(tmp_path / "pipe")
    assert [is_held_back(tmp_path / name) for name in (".", "link", "pipe", "gone")] == [True, False, False, False]
