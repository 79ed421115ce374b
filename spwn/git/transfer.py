"""Copies git objects from one repository to another, either of which may be in a sandbox."""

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
    """Copies the objects that `revisions` reach, where `^REVISION` excludes as in `git rev-list`.

    Unless `packed` is set, objects from the source's alternates are skipped, and the rest are checked as by `git fsck`.
    An object that is malformed, holds a `.git` or lacks a part raises an error whose `reason` is "malformed".
    """
    wanted = "".join(f"{each}\n" for each in revisions).encode()
    with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as pack:
        asked.write(wanted)
        options = ("-q", "--revs", "--stdout", *(() if packed else ("--local", "--window=0", "--compression=1")))
        await stream(source, ("pack-objects", *options), asked, pack)
        await stream(target, ("index-pack", "--stdin") if packed else ("unpack-objects", "-q", "--strict"), pack, asked)


async def publish(git: Git, *objects: str) -> None:
    """Copies objects that a confined `git` has made to the project's repository. Does nothing for an unconfined one."""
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
    """Copies Git LFS objects from a private git folder to the project's, if they match their hashes. Blocks."""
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


async def stream(git: Git, arguments: Sequence[str], input: IO[bytes], output: IO[bytes]) -> None:
    """Runs git with one file as its input and another as its output. A pack can be too large to hold in memory."""
    scope, stderr, write_errors = git.launcher.scope(), bytearray(), []

    def write_output(chunk: bytes) -> None:
        try:
            output.write(chunk)
        except OSError as error:
            write_errors.append(error)

    def keep_stderr(chunk: bytes) -> None:
        stderr.extend(chunk[: MB - len(stderr)])

    try:
        input.seek(0)
        async with asyncio.timeout(git.timeout):
            argv, env = git.command(*arguments)
            process = await scope.start(argv, cwd=git.folder, env=env, stdout=write_output, stderr=keep_stderr)
            while process.running and not process.stdin.is_closing() and (chunk := input.read(MB)):
                process.stdin.write(chunk)
                while process.stdin.get_write_buffer_size() and process.running:
                    await asyncio.sleep(0.001)
            process.stdin.close()
            code = await process.wait()
    except BaseException as error:
        await scope.end()
        if isinstance(error, OSError | SpwnError):
            raise SpwnError("git", f"git {arguments[0]} failed: {str(error) or 'it took too long'}") from None
        raise
    if code != 0 or write_errors:
        why = str(write_errors[0]) if write_errors else stderr.decode(errors="replace").strip()
        is_malformed = arguments[0] == "unpack-objects" and ("fsck" in why or "object of unexpected type" in why)
        raise SpwnError("git", f"git {arguments[0]} failed: {why}", reason="malformed" if is_malformed else None)
