"""Checks the clauses of a contract that are about many files: `glob` and `source_absent`.

Each check returns the details for the report, or raises `Unmet`. The checks block, so they are run on a thread.
"""

import itertools
import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

import regex

from spwn.checks import contract, patterns
from spwn.checks.files import as_text
from spwn.checks.report import Fault, Unmet
from spwn.core.globs import matching

_PRUNED = {".git", "_build", "deps", "node_modules", ".elixir_ls", "cover", ".prompt_runner"}
_BATCH_BYTES = 256 << 10
_MOST_SHOWN = 50
# A pattern with one of these constructs can match a line alone, and yet not match the same line among others.
_NEEDS_ITS_OWN_LINE = re.compile(r"\\[AzZG]|\(\?(<?!|>|\w*-)|[*+?}]\+|\(\*")

ReadFilter = Callable[[str], bool] | None
"""Says whether the workflow may read a path. None means that it may read every path."""
_Chunk = tuple[str, int, bytes]
"""Some whole lines of a file: the file's path, the number of the first line, and the lines' bytes."""


def count_matches(
    folder: Path, pattern: str, entry: contract.Glob, may_read: ReadFilter, leads_out: Callable[[str], bool]
) -> str:
    found = matching(pattern, folder, folders=True)
    if may_read:
        found = [path for path in found if may_read(str(folder / path))]
    inside = sum(1 for _ in itertools.islice(itertools.filterfalse(leads_out, found), entry.min_matches))
    if inside < entry.min_matches:
        links = ", not counting links that lead out of the repository" * (inside < len(found))
        raise Unmet(f"{inside} paths match{links}, and at least {entry.min_matches} should")
    if entry.max_matches is not None and len(found) > entry.max_matches:
        shown = "\n".join(sorted(found)[:_MOST_SHOWN])
        raise Unmet(f"{len(found)} paths match, and at most {entry.max_matches} should:\n{shown}")
    if entry.non_empty and (empty := [path for path in found if not _has_content(folder, path)]):
        raise Unmet("\n".join(f"{path} is empty, or not a file" for path in sorted(empty)[:_MOST_SHOWN]))
    return f"{len(found)} paths match"


def is_absent_from_source(path: Path, entry: contract.SourceAbsent, may_read: ReadFilter = None) -> str:
    """Checks that no line of the file or folder at `path` matches any of the entry's patterns.

    For speed, small files are searched many at a time, and line by line only where that search finds something.
    """
    if not entry.patterns:
        raise Unmet("the entry has no pattern")
    if not path.exists():
        raise Unmet("it does not exist")
    wanted = [patterns.compiled(pattern, regex.MULTILINE) for pattern in entry.patterns]
    files = _files(str(path), tuple(entry.extensions), {*_PRUNED, *entry.prune}) if path.is_dir() else [str(path)]
    hits: list[str] = []
    for batch in _batches(files):
        if may_read and not all(may_read(name) for name, _, _ in batch):
            raise Fault("it holds a file that this workflow may not read")
        if candidates := _candidates(wanted, as_text(b"\n".join(data for _, _, data in batch))):
            hits += _hits(candidates, batch, path if path.is_dir() else path.parent)
        if len(hits) >= _MOST_SHOWN:
            break
    if hits:
        raise Unmet("\n".join(sorted(hits[:_MOST_SHOWN])))
    return "no line matches"


def _has_content(folder: Path, path: str) -> bool:
    try:
        found = os.stat(os.path.join(folder, path))  # noqa: PTH116, PTH118 (a Path for each of 50,000 files would double the time)
    except OSError:
        return False
    return stat.S_ISREG(found.st_mode) and found.st_size > 0


def _files(root: str, extensions: tuple[str, ...], pruned: set[str]) -> Iterator[str]:
    folders = [root]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.name in pruned:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.name.endswith(extensions or "") and entry.is_file() and not _leads_out(entry, root):
                    yield entry.path


def _leads_out(entry: os.DirEntry[str], root: str) -> bool:
    return entry.is_symlink() and not Path(entry.path).resolve().is_relative_to(Path(root).resolve())


def _batches(files: Iterator[str] | list[str]) -> Iterator[list[_Chunk]]:
    """Reads `files` in batches of about `_BATCH_BYTES`, joining small files and splitting large ones."""
    batch: list[_Chunk] = []
    size = 0
    for path in files:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            data = os.read(descriptor, _BATCH_BYTES)
        finally:
            os.close(descriptor)
        if len(data) == _BATCH_BYTES:
            yield from ([chunk] for chunk in _chunks(path))
            continue
        batch.append((path, 1, data.removeprefix(b"\xef\xbb\xbf")))
        if (size := size + len(data) + 1) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _chunks(path: str) -> Iterator[_Chunk]:
    line = 1
    with Path(path).open("rb") as file:
        while data := file.read(_BATCH_BYTES) + file.readline(64 * _BATCH_BYTES):
            yield path, line, data
            line += data.count(b"\n")


def _candidates(wanted: list[patterns.Pattern], text: str) -> list[patterns.Pattern]:
    """Returns the patterns that may match a line of `text`, leaving out those that one search of it rules out."""
    return [each for each in wanted if _NEEDS_ITS_OWN_LINE.search(each.pattern) or patterns.is_found(each, text)]


def _hits(wanted: list[patterns.Pattern], batch: list[_Chunk], root: Path) -> Iterator[str]:
    for path, first, data in batch:
        text = as_text(data)
        if data and (candidates := _candidates(wanted, text)):
            for number, line in enumerate(text.removesuffix("\n").split("\n"), start=first):
                if any(patterns.is_found(pattern, line) for pattern in candidates):
                    yield f"{Path(path).relative_to(root)}:{number}: {line.strip()[:200]}"
