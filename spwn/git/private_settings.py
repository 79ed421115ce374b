"""Picks the git settings that a sandbox is given. It is an allowlist, since a user's settings can hold passwords."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from spwn.git.command import Git

_USER_SETTINGS = re.compile(
    r"user\.(name|email)|(author|committer)\.(name|email)|init\.defaultbranch|(filter|merge|rerere)\..+"
    r"|core\.(autocrlf|eol|safecrlf|whitespace|checkroundtripencoding|protect\w+)|i18n\..+"
)
_REPOSITORY_SETTINGS = re.compile(
    r"core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|sparsecheckout(cone)?)"
    r"|index\.sparse|extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)"
)


async def read(git: Git) -> dict[str, str]:
    entries = (entry.partition("\n") for entry in (await git("config", "--list", "-z")).split("\0") if entry)
    return {name: value if has_value else "true" for name, has_value, value in entries}


def repository_settings(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if _REPOSITORY_SETTINGS.fullmatch(name)}


def write_user_settings(settings: Mapping[str, str], git: Git, common_dir: Path, folder: Path) -> None:
    """Writes the sandbox's global `gitconfig` in `folder`, with copies of the user's ignore and attributes files."""
    carried = {name: value for name, value in settings.items() if _USER_SETTINGS.fullmatch(name)}
    # A filter that cannot run in the sandbox must fail the commit, or what it should encrypt or strip would be
    # committed.
    for name in {name.rpartition(".")[0] for name in carried if re.fullmatch(r"filter\..+\.clean", name)}:
        carried = {f"{name}.smudge": "cat", **carried, f"{name}.required": "true"}
    home = git.env.get("HOME", "")
    own = Path(git.env.get("XDG_CONFIG_HOME") or f"{home}/.config", "git")
    for setting, name, shared in (
        ("excludesfile", "ignore", "exclude"),
        ("attributesfile", "attributes", "attributes"),
    ):
        given = re.sub(r"^~(?=/)", lambda _: home, settings.get(f"core.{setting}", ""))
        sources = (Path(given) if given.startswith("/") else own / name, common_dir / "info" / shared)
        _replace(folder / f"git-{name}", b"\n".join(map(_content, sources)))
        carried[f"core.{setting}"] = str(folder / f"git-{name}")
    _replace(folder / "gitconfig", as_file({**carried, "gc.auto": "0", "maintenance.auto": "false"}.items()))


def as_file(settings: Iterable[tuple[str, str]]) -> bytes:
    lines = []
    for name, value in settings:
        (section, _, rest), key = name.partition("."), name.rpartition(".")[2]
        subsection = rest.rpartition(".")[0]
        lines += [f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]", f"\t{key} = {_quoted(value)}"]
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _content(file: Path) -> bytes:
    with contextlib.suppress(OSError):
        return file.read_bytes()
    return b""


def _replace(file: Path, content: bytes) -> None:
    """Writes a file only if its content differs, so that a full disk does not keep a sandbox from starting."""
    if not file.exists() or _content(file) != content:
        file.write_bytes(content)
