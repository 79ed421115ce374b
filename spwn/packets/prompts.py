"""Reads a packet's prompt files, with the defaults that each one's body and the manifest give it."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field, field_validator

from spwn.checks.contract import CLAUSES, Contract, Several
from spwn.checks.markdown import Document
from spwn.checks.recovery import RETRIES, Recovery
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import parse
from spwn.packets import front_matter
from spwn.packets.manifest import Manifest
from spwn.packets.options import AGENT_KEYS, PASS_THROUGH, AgentOptions, LenientModel, layered
from spwn.packets.simulation import Simulation

IMPORTANT_KEYS = (*AGENT_KEYS, "depends_on", "targets", "simulate")

_UNNUMBERED = 9999


class PromptFields(LenientModel):
    """The keys of a prompt's front matter, other than its agent options."""

    id: str | None = Field(None, validation_alias=AliasChoices("id", "num"))
    name: str | None = None
    phase: int = 1
    targets: Several[str] = Field(default_factory=list)
    commit: str | None = None
    depends_on: Several[str] = Field(default_factory=list)
    verify: dict[str, Any] = Field(default_factory=dict)
    validation: Several[Any] = Field(default_factory=list)
    simulate: Simulation = Field(default_factory=Simulation)
    recovery: dict[str, Any] = Field(default_factory=dict)

    @field_validator("id")
    @classmethod
    def _is_a_number(cls, given: str) -> str:
        if not re.fullmatch(r"[0-9]{1,9}", given.strip()):
            raise ValueError(f"it should be a number, not '{given}'")
        return given


@dataclass(frozen=True)
class Prompt:
    """One prompt file of a packet, with all its defaults filled in."""

    id: str
    file: Path
    name: str
    phase: int
    body: str
    targets: list[str]
    """The repositories to work in. The list is empty if the prompt names none."""
    commit: str
    depends_on: list[str]
    contract: Contract
    recovery: Recovery
    simulation: Simulation
    options: AgentOptions
    keys: list[str]
    """The keys that the file's own front matter has, for `lint`."""

    @property
    def has_a_placeholder(self) -> bool:
        return "prompt_runner:placeholder" in self.body


def normal_id(written: str | int) -> str:
    """Returns a numeric id with at least two digits, so that `1`, `01` and `001` are the same."""
    text = str(written).strip()
    return f"{int(text):02}" if re.fullmatch(r"[0-9]{1,9}", text) else text


def number_of(file: Path) -> int | None:
    """Returns the number that a file's name starts with, or None if it starts with none."""
    return int(found[0]) if (found := re.match(r"[0-9]+", file.name)) else None


def files_in(folder: Path) -> list[Path]:
    """Returns a folder's `.prompt.md` files, or its other Markdown if it has none, in order of number."""
    pages = [path for path in folder.glob("[!.]*") if path.name.lower().endswith(".md") and path.is_file()]
    prompts = [path for path in pages if path.name.lower().endswith(".prompt.md")]
    found = prompts or [
        path for path in pages if not path.name.lower().endswith((".checklist.md", "prompt_runner_packet.md"))
    ]
    return sorted(found, key=lambda path: (_UNNUMBERED if number_of(path) is None else number_of(path), path.name))


def read(file: Path, manifest: Manifest, command_line: dict[str, str | None]) -> Prompt:
    """Reads one prompt. The command line overrides it, so that `--provider simulated` starts no real agent."""
    (fields, body), where = front_matter.read(file), str(file)
    _refuse_a_misspelt_contract(fields, where)
    front_matter.refuse_near_misses(fields, IMPORTANT_KEYS, file)
    matter, number = parse(PromptFields, fields, where), number_of(file)
    document = Document(body)
    title = re.sub(r"^\d+|(\.prompt)?\.md$|[_-]", " ", file.name, flags=re.IGNORECASE).strip().title()
    name = matter.name or document.title or title
    commands = matter.validation or _bullets(document, "Validation Commands")
    # In a packet, a failure class's number of retries overrides `retry.max_attempts`, even if it is only the default.
    recovery = _merged({"retry": {"class_attempts": RETRIES}}, _merged(manifest.settings.recovery, matter.recovery))
    return Prompt(
        id=normal_id(matter.id or (_UNNUMBERED if number is None else number)),
        file=file,
        name=name,
        phase=matter.phase,
        body=body.strip("\n"),
        targets=matter.targets or [_repo_at(path, manifest) for path in _bullets(document, "Repository Root")],
        commit=matter.commit or _commit_message(document, name),
        depends_on=[normal_id(each) for each in matter.depends_on],
        contract=contract_from({"commands": commands, **matter.verify}, f"{where}: verify"),
        recovery=parse(Recovery, recovery, f"{where}: recovery"),
        simulation=matter.simulate,
        options=parse(AgentOptions, layered(manifest.fields, fields, command_line), where),
        keys=list(fields),
    )


def contract_from(written: dict[str, Any], where: str) -> Contract:
    """Parses a contract, and raises an error with the `kind` of finding if it is misspelt or can never pass."""
    for clause in [key for key in written if key not in CLAUSES]:
        message = f"{where}: unknown clause '{clause}': {did_you_mean(str(clause), CLAUSES)}"
        raise SpwnError("invalid", message, kind="unknown_verify_clause")
    try:
        contract = parse(Contract, written, where)
        contract.require_passable(where)
        for stray in contract.stray_keys():
            if "did you mean" in stray:  # any other unknown key may be the author's note, and is left to `lint`
                raise SpwnError("invalid", f"{where}: {stray}")
    except SpwnError as error:
        raise SpwnError("invalid", error.message, kind="invalid_verify_entry") from None
    return contract


def _refuse_a_misspelt_contract(fields: dict[str, Any], where: str) -> None:
    for key, value in fields.items():
        if key in CLAUSES and (isinstance(value, list | dict) or key.startswith("files_")):
            raise SpwnError("invalid", f"{where}: '{key}' belongs under `verify:`, indented")
        holds_clauses = isinstance(value, dict) and value.keys() & {"files_exist", "commands", "contains"}
        is_near = difflib.SequenceMatcher(None, key.lower().partition(":")[0], "verify").ratio() > 0.8
        if key != "verify" and key not in PASS_THROUGH and (holds_clauses or is_near):
            raise SpwnError("invalid", f"{where}: unknown key '{key}': did you mean 'verify'?")


def _bullets(document: Document, title: str) -> list[str]:
    return [bullet.replace("`", "").strip() for bullet in document.bullets(title)]


def _repo_at(path: str, manifest: Manifest) -> str:
    """Returns the name of the repo that a path in the body refers to, going by the path's last part."""
    last = Path(path).name
    by_folder = (name for name, at in manifest.repos.items() if at.name == last)
    return last if last in manifest.folders else next(by_folder, last)


def _commit_message(document: Document, name: str) -> str:
    mission = next(iter(document.section("Mission")), None)
    return mission if mission and (":" in mission or mission.startswith("feat")) else f"feat: {mission or name}"


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merges two mappings at every depth. Where they disagree, `over` wins."""
    both = {key for key in under.keys() & over.keys() if isinstance(under[key], dict) and isinstance(over[key], dict)}
    return {**under, **over, **{key: _merged(under[key], over[key]) for key in both}}
