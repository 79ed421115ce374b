"""This module copies objects from one repository to another, each of which may be in a sandbox of its own."""

import asyncio
import hashlib
import re
import shutil
import tempfile
from collections.abc import Sequence
from typing import IO

from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError
from spwn.core.files import is_behind_a_link, open_within
from spwn.core.limits import MB
from spwn.git.command import Git, object_id

_LARGE_FILE = re.compile(r"lfs/objects/([0-9a-f]{2})/([0-9a-f]{2})/\1\2[0-9a-f]{60}")


async def transfer(source: Git, target: Git, revisions: Sequence[str], *, packed: bool = False) -> None:
    """Copies what `revisions` reach, less what `source` only borrows. A `^` before one leaves out what it reaches.

    Unless they are to stay `packed`, the objects are checked as by `git fsck`, and none that is malformed, holds a
    `.git` or lacks a part is stored. Such a refusal has the `reason` "malformed".
    """
    wanted = "".join(f"{each}\n" for each in revisions).encode()
    with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as pack:
        asked.write(wanted)
        options = ("-q", "--revs", "--stdout", *(() if packed else ("--local", "--window=0", "--compression=1")))
        await stream(source, ("pack-objects", *options), asked, pack)
        await stream(target, ("index-pack", "--stdin") if packed else ("unpack-objects", "-q", "--strict"), pack, asked)


async def publish(git: Git, *objects: str) -> None:
    """Has the project's repository hold what a confined `git` has made. Any other's objects are there already."""
    if git.confined and objects:
        known = await git.outside("rev-parse", "HEAD")
        if wanted := [each for each in map(object_id, objects) if each != known]:
            await transfer(git, git.outside, [*wanted, f"^{known}"])
            await asyncio.to_thread(keep_large_files, git)


async def fetch_missing(git: Git, one: str, other: str) -> None:
    """In a partial clone, fetches the files in which two commits differ, since a confined `git` has no remote."""
    if git.confined and any(git_dir_of(git.folder).parent.parent.glob("objects/pack/*.promisor")):
        for commits in ((one, other), (f"{one}...{other}",)):
            await git.outside.attempt("diff", "--shortstat", "--no-ext-diff", "--no-textconv", *commits, "--")


def keep_large_files(git: Git) -> None:
    """Copies what Git LFS has stored in a private git folder to the project's, each under its true hash. It blocks."""
    common = git_dir_of(git.folder).parent.parent
    for file in () if is_behind_a_link(git.git_dir, "lfs/objects/any") else git.git_dir.glob("lfs/objects/*/*/*"):
        name = str(file.relative_to(git.git_dir))
        if _LARGE_FILE.fullmatch(name) and not (target := common / name).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with open_within(git.git_dir, name) as source, (draft := target.with_suffix(".new")).open("w+b") as copy:
                shutil.copyfileobj(source, copy)
                copy.seek(0)
                if hashlib.file_digest(copy, "sha256").hexdigest() == target.name:
                    copy.flush()
                    draft.replace(target)
            draft.unlink(missing_ok=True)


async def stream(git: Git, arguments: Sequence[str], given: IO[bytes], taken: IO[bytes]) -> None:
    """Runs git between two files, since a pack can be far larger than a command's output may be."""
    scope, said, trouble = git.launcher.scope(), bytearray(), []

    def take(chunk: bytes) -> None:
        try:
            taken.write(chunk)
        except OSError as error:
            trouble.append(error)

    def hear(chunk: bytes) -> None:
        said.extend(chunk[: MB - len(said)])

    try:
        given.seek(0)
        async with asyncio.timeout(git.timeout):
            argv, env = git.command(*arguments)
            process = await scope.start(argv, cwd=git.folder, env=env, stdout=take, stderr=hear)
            while process.running and not process.stdin.is_closing() and (chunk := given.read(MB)):
                process.stdin.write(chunk)
                while process.stdin.get_write_buffer_size() and process.running:
                    await asyncio.sleep(0.001)
            process.stdin.close()
            code = await process.wait()
    except BaseException as error:
        await scope.end()
        if isinstance(error, OSError | SpwnError):
            raise SpwnError("git", f"git {arguments[0]} failed: {error or 'it took too long'}") from None
        raise
    if code != 0 or trouble:
        why = str(trouble[0]) if trouble else said.decode(errors="replace").strip()
        is_malformed = arguments[0] == "unpack-objects" and ("fsck" in why or "object of unexpected type" in why)
        raise SpwnError("git", f"git {arguments[0]} failed: {why}", reason="malformed" if is_malformed else None)
