"""The model of a `verify` contract, with its twelve clauses. `docs/checks.md` says what each one demands."""

from collections.abc import Collection, Iterator
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, GetJsonSchemaHandler, model_validator
from pydantic_core import CoreSchema

from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import AlsoAccepts, InputModel, Model

T = TypeVar("T")


class _OneOrMany:
    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        listed = handler(core)
        return {"anyOf": [listed["items"], listed]}


Several = Annotated[list[T], BeforeValidator(lambda given: given if isinstance(given, list) else [given]), _OneOrMany()]
"""A list, for which one item alone can also be written."""
OrText = Annotated[T, AlsoAccepts("string")]
"""An entry that can also be written as text, which stands for its `shorthand` key."""

_Word = Annotated[str, BeforeValidator(lambda given: str(given).lower() if isinstance(given, bool) else given)]
_MARKERS = ["TODO", "TBD", "FIXME", "XXX", "...placeholder", "<fill in>", "LOREM"]


def _either(*names: str, **more: Any) -> Any:
    return Field(validation_alias=AliasChoices(*names), **more)


class Entry(Model):
    """One entry of a clause. Unknown keys are kept, for the caller to refuse or to warn about."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    shorthand: ClassVar[str | None] = "path"
    """The key that an entry written as plain text stands for."""
    is_written_in_snake_case: ClassVar[bool] = True
    repo: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return {cls.shorthand: given} if cls.shorthand and isinstance(given, str) else given

    @property
    def subject(self) -> str:
        return self.repo or "."


class PathEntry(Entry):
    path: str = Field(min_length=1)

    @property
    def subject(self) -> str:
        return self.path


class Contains(PathEntry):
    text: str = _either("text", "contains")


class Matches(PathEntry):
    pattern: str = _either("pattern", "matches")


class Doc(PathEntry):
    requires_sections: Several[str] = Field(default_factory=list)
    forbids_markers: Several[str] = _MARKERS
    min_lines: int | None = None


class Yaml(PathEntry):
    root: Literal["map", "list", "scalar"] | None = None


class Unwanted(InputModel):
    path: str = ""
    field: str
    equals: Any = None


class JsonEntry(PathEntry):
    root: Literal["map", "list"] | None = None
    required_paths: Several[str] = Field(default_factory=list)
    non_empty_paths: Several[str] = Field(default_factory=list)
    array_items_require: dict[str, Several[str]] = Field(default_factory=dict)
    array_none_match: Several[Unwanted] = Field(default_factory=list)


class Glob(PathEntry):
    min_matches: int = Field(1, ge=0)
    max_matches: int | None = Field(None, ge=0)
    non_empty: bool = False


class SourceAbsent(PathEntry):
    patterns: Several[str] = _either("patterns", "pattern", default_factory=list)
    extensions: Several[str] = Field(default_factory=list)
    prune: Several[str] = Field(default_factory=list)


class Command(Entry):
    """Give a program as `exec`, or a script for bash as `run`."""

    shorthand = "run"
    program: str | None = _either("exec", "program", default=None)
    args: Several[str] = _either("args", "argv", default_factory=list)
    script: str | None = _either("run", "command", default=None)
    cwd: str = "."
    env: dict[str, _Word] = Field(default_factory=dict)
    timeout_ms: float | None = Field(None, ge=0)
    """30 seconds by default for `exec`, and a day for `run`. To run out is a fault, not a failure."""
    stdout_contains: str | None = None
    stdout_matches: str | None = None
    regenerates: Several[str] = Field(default_factory=list)
    """Files that the command must write anew."""
    fault_exit_codes: Several[int] = Field(default_factory=list)
    """Exit codes which mean that the check could not run."""

    @property
    def subject(self) -> str:
        return " ".join([self.program, *self.args]) if self.program else self.script or ""

    @model_validator(mode="after")
    def _runs_something(self) -> Self:
        if not (self.program or (self.script or "").strip()):
            raise ValueError("give the program as `exec`, or a shell script as `run`")
        if any(word.startswith("@artifact:") for word in (self.program or "", *self.args)):
            raise ValueError("@artifact: needs an operator workspace, which spwn does not have")
        return self


class CleanRepo(Entry):
    shorthand = "repo"
    pushed: bool = False
    network: bool = False
    remote_timeout_ms: float = Field(90_000, gt=0)


class Contract(InputModel):
    """The clauses are evaluated in this order. An entry's `repo` is a folder, relative to where that is done."""

    is_written_in_snake_case: ClassVar[bool] = True
    files_exist: Several[OrText[PathEntry]] = Field(default_factory=list)
    files_absent: Several[OrText[PathEntry]] = Field(default_factory=list)
    contains: Several[Contains] = Field(default_factory=list)
    matches: Several[Matches] = Field(default_factory=list)
    doc: Several[OrText[Doc]] = Field(default_factory=list)
    """The file is not blank, has each section, and has no line that starts with a marker such as TODO."""
    yaml: Several[Yaml] = Field(default_factory=list)
    json_files: Several[JsonEntry] = Field(default_factory=list, alias="json")
    """Its paths are keys with dots between."""
    glob: Several[Glob] = Field(default_factory=list)
    source_absent: Several[SourceAbsent] = Field(default_factory=list)
    """No line under `path` matches any of the patterns."""
    commands: Several[OrText[Command]] = Field(default_factory=list)
    """Text is a script for bash."""
    changed_paths_only: Several[OrText[PathEntry]] | None = None
    """Nothing else has changed since before the prompt. A path that ends in a slash allows all that is under it."""
    repos_clean: Several[OrText[CleanRepo]] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias for field in cls.model_fields.values()]
        for key in given:
            if key not in CLAUSES and key not in known:
                raise ValueError(f"unknown clause '{key}': {did_you_mean(str(key), CLAUSES)}")
        return {key: value for key, value in given.items() if value is not None}

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """Returns every entry, with the name of its clause."""
        for clause, (_, entries) in zip(CLAUSES, self, strict=True):
            yield from ((clause, entry) for entry in entries or [])

    @property
    def is_empty(self) -> bool:
        return self.changed_paths_only is None and not any(self.entries())

    def stray_keys(self) -> list[str]:
        found = []
        for clause, entry in self.entries():
            known = [str(name) for name in _keys_of(type(entry))]
            found += [f"{clause}: unknown key '{key}': {did_you_mean(key, known)}" for key in entry.model_extra or {}]
        return found

    @property
    def named_repos(self) -> set[str]:
        words = (word for entry in self.commands for word in (entry.program or "", *entry.args))
        named = {word.removeprefix("@repo:").partition("/")[0] for word in words if word.startswith("@repo:")}
        return {*named, *(entry.repo for _, entry in self.entries() if entry.repo)}

    def unknown_repos(self, known: Collection[str]) -> list[str]:
        return sorted(self.named_repos.difference(known))

    def require_passable(self, where: str) -> None:
        """Raises if no work could satisfy the contract, so that no agent is paid to try."""
        from spwn.checks.patterns import compiled

        written = [
            *(entry.pattern for entry in self.matches),
            *(pattern for entry in self.source_absent for pattern in entry.patterns),
            *(entry.stdout_matches for entry in self.commands if entry.stdout_matches),
        ]
        try:
            for pattern in written:
                compiled(pattern)
        except ValueError as error:
            raise SpwnError("invalid", f"{where}: {error}") from None
        if not all(entry.patterns for entry in self.source_absent):
            raise SpwnError("invalid", f"{where}: source_absent needs patterns")


CLAUSES = [name.removesuffix("_files") for name in Contract.model_fields]


def _keys_of(kind: type[Entry]) -> Iterator[object]:
    for name, field in kind.model_fields.items():
        yield from field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else [name]
