"""Whatever is done to a worktree, every byte can be found again after a delete, or a landing that fails."""

import json
import random
import subprocess
from pathlib import Path

import pytest

from tests.support.seeds import seeds
from tests.support.sessions import on, session_with

COMMIT = "git -c user.name=a -c user.email=a@b commit -qm Work"
TRACKED = [f"src/{n}.txt" for n in range(20)]
# Each is given a tracked file, a new name and a text. Those with `HIDDEN` leave a second text that only git holds.
EDITS = [
    "echo {text} >> {old}",
    "echo {text} > {new}",
    "echo {text} > '{new} é\n'",
    "echo {text} > {new}; git add {new}",
    "echo {text} > {new}; git add -N {new}",
    "echo HIDDEN{text} > {old}; git add {old}; echo {text} > {old}",
    "git mv {old} {new}; echo {text} >> {new}",
    "rm {old}; mkdir {old}; echo {text} > {old}/inside",
    "rm {old}; ln -s {text} {old}",
    "git update-index --assume-unchanged {old}; echo {text} > {old}",
    "git update-index --skip-worktree {old}; echo {text} > {old}",
    f"echo {{text}} > {{new}}; git add {{new}}; {COMMIT} {{new}}",
    "mkdir -p reports/{new}; echo {text} > reports/{new}/audit.md",
    "echo {text} > {new}.db",
    "mkdir {new}; echo {text} > {new}/.env",
    "mkdir {new}; echo '*' > {new}/.gitignore; echo {text} > {new}/file",
    f"git init -q {{new}}; (cd {{new}}; echo HIDDEN{{text}} > f; git add f; {COMMIT}; echo {{text}} > f)",
    f"git init -q {{new}}; (cd {{new}}; echo {{text}} > f; git add f; {COMMIT}); git add {{new}}; {COMMIT} {{new}}",
    f"git init -q reports/{{new}}; (cd reports/{{new}}; echo HIDDEN{{text}} > f; git add f; {COMMIT}; echo {{text}} > f)",
    f"git init -q lib; (cd lib; echo HIDDEN{{text}} > {{new}}; git add {{new}}; {COMMIT}; echo {{text}} > {{new}})",
]


def files_in(folder):
    paths = [path for path in Path(folder).rglob("*") if ".git" not in path.parts[len(Path(folder).parts) :]]
    return b" ".join(
        bytes(each.readlink()) if each.is_symlink() else each.read_bytes() for each in paths if not each.is_dir()
    )


def objects_in(*repositories):
    """Only what a ref reaches, since git deletes the rest in time."""
    return b" ".join(subprocess.check_output(["git", "log", "--all", "-p", "-m"], cwd=each) for each in repositories)


@pytest.mark.parametrize("seed", seeds(4, quick=2))
def test_every_byte_is_found_again(spwn, seed):
    chance = random.Random(seed)
    spwn.commit({**dict.fromkeys([*TRACKED, "lib/file"], "old\n"), ".gitignore": "reports/\n*.db\n"})
    session = session_with(spwn, "true")
    chosen = chance.sample(EDITS, 14)
    texts = [f"text-{chance.getrandbits(64):x}" for _ in chosen]
    script = "\n".join(edit.format(old=TRACKED[n], new=f"new{n}", text=texts[n]) for n, edit in enumerate(chosen))
    assert on(spwn, f"return session.sh({json.dumps(f'set -e; {script}')})")["ok"]
    if seed % 2:
        spwn.write("README.md", "a person's edit")
        assert on(spwn, "await session.sh('echo > README.md'); return (await failure(() => session.merge())).code")
        assert (spwn.dir / "README.md").read_text() == "a person's edit"
    on(spwn, "await session.delete()")

    assert [each["id"] for each in spwn.json("sessions", "--deleted")] == [session["id"]]
    restored = Path(spwn.json("session", "restore", session["id"])["cwd"])
    files = files_in(restored)
    assert [edit for edit, text in zip(chosen, texts, strict=True) if text.encode() not in files] == []
    history = objects_in(spwn.dir, *(each.parent for each in restored.rglob(".git")))
    hidden = [f"HIDDEN{text}" for edit, text in zip(chosen, texts, strict=True) if "HIDDEN" in edit]
    assert [text for text in hidden if text.encode() not in history] == []


def test_caches_and_what_hooks_installed_are_not_saved(spwn):
    spwn.commit({".gitignore": "node_modules/\nout/\n"})
    spwn.write(".spwn/hooks/session-created.sh", "mkdir out; touch out/installed")
    session_with(spwn, "mkdir node_modules; touch node_modules/a out/report"), on(spwn, "await session.delete()")
    assert [path.name for path in (spwn.home / "recovered").rglob("*") if path.is_file()] == ["report"]


def test_a_ref_that_the_store_knows_nothing_of_can_be_restored(spwn):
    (
        spwn.git("update-ref", "refs/spwn/deleted/1a2b3c4d", spwn.commit({"a": "1"})),
        spwn.git("reset", "-q", "--hard", "@~"),
    )
    assert "1a2b3c4d" in spwn("sessions", "--deleted").stdout
    spwn("session", "merge", spwn.json("session", "restore", "1a2b")["id"])
    assert (spwn.dir / "a").exists()


def test_work_in_a_repository_that_a_hook_cloned_is_saved(spwn):
    spwn.write(".spwn/hooks/session-created.sh", 'git clone -q "$SPWN_PROJECT_DIR" dep')
    session_with(spwn, "touch dep/work"), on(spwn, "await session.delete()")
    assert list(spwn.home.glob("recovered/*/dep/work"))
