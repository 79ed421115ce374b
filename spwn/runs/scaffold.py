"""This module writes a starter or an example for `spwn new`, with its test, the types and the guide for agents."""

import re
from pathlib import Path

from spwn.core import bundled
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.files import write_atomically
from spwn.engine.sources import SCRIPTS

_DESCRIPTION = re.compile(r'description: "(.*?)"')
_NAME = re.compile(r"[^\W_][\w .-]*")
# A file's name can have 255 bytes, and that of the workflow's test is longer than the workflow's.
_LONGEST_NAME = 200


def examples() -> dict[str, str]:
    """Returns the description of each bundled example, by its name."""
    return {
        path.stem: _DESCRIPTION.findall(path.read_text("utf-8"))[0] for path in sorted(bundled.EXAMPLES.glob("*.ts"))
    }


def write_workflow(workflows: Path, tests: Path | None, name: str, *, js: bool, example: str | None) -> list[Path]:
    """Writes a new workflow, and returns the files that it wrote, the workflow first. With `tests`, its test too.

    Nothing that a person may have written is replaced.
    """
    if (extension := Path(name).suffix) in SCRIPTS:
        name, js = name.removesuffix(extension), extension.endswith("js")
    _require_valid_name(name)
    template = _template(js, example)
    for taken in (workflows / f"{name}{extension}" for extension in SCRIPTS):
        if taken.exists() or taken.is_symlink():
            raise SpwnError(
                "conflict",
                f"{taken.relative_to(workflows.parents[1]) if tests else taken} exists already: choose another name",
            )
    texts = _files_to_write(workflows, tests, name, template)
    try:
        for path, text in texts.items():
            write_atomically(path, text.encode())
    except OSError as error:
        raise SpwnError("invalid", f"cannot write in {path.parent}: {error.strerror}") from None
    return list(texts)


def _require_valid_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name.endswith(".d"):
        raise SpwnError("invalid", f"'{name}' cannot name a workflow: start with a letter or digit, and use no slash")
    if len(name.encode()) > _LONGEST_NAME:
        raise SpwnError(
            "invalid", f"'{name[:40]}...' is too long to name a workflow: use {_LONGEST_NAME} bytes at most"
        )
    if name == "spwn":
        raise SpwnError("invalid", "'spwn' cannot name a workflow: ./spwn is where the types are")


def _files_to_write(workflows: Path, tests: Path | None, name: str, template: Path) -> dict[Path, str]:
    """Returns the text of each file to write: the workflow, its test, the types, and any stub that is missing."""
    texts = {workflows / f"{name}{template.suffix}": template.read_text("utf-8")}
    stubs = {workflows: ["spwn.d.ts", "AGENTS.md", "tsconfig.json"]}
    if tests and (test := _test_of(template)).exists():
        stubs[tests] = ["spwn-test.d.ts", "tsconfig.json"]
        if not any(tests.glob(f"{name}.test.*")):
            texts[tests / f"{name}.test.ts"] = test.read_text("utf-8").replace(f'"{template.stem}"', f'"{name}"')
    for path in (folder / stub for folder, names in stubs.items() for stub in names):
        if path.name.endswith(".d.ts") or not path.exists():
            texts[path] = (bundled.STUBS / path.name).read_text("utf-8")
    return texts


def _test_of(template: Path) -> Path:
    folder = bundled.STUBS if template.parent == bundled.STUBS else bundled.EXAMPLES.with_name("tests")
    return folder / f"{template.stem}.test.ts"


def _template(js: bool, example: str | None) -> Path:
    if example is None:
        return bundled.STUBS / ("starter.js" if js else "starter.ts")
    if js:
        raise SpwnError("invalid", "the examples are in TypeScript: leave out --js")
    if example not in examples():
        raise SpwnError("not-found", f"there is no example '{example}': {did_you_mean(example, list(examples()))}")
    return bundled.EXAMPLES / f"{example}.ts"
