"""Lists a project's workflows, each with its `meta` or with the reason that it cannot be run.

Reading `meta` means evaluating the module, so the result is cached until a file that it imported changes.
"""

import asyncio
import json
import posixpath
import re
import unicodedata
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from spwn.core import schemas
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import Json, parse
from spwn.engine.evaluation import evaluate
from spwn.engine.modules import Modules
from spwn.engine.packages.installed import Packages
from spwn.engine.sandbox import Outcome
from spwn.engine.sources import FOLDER, Source, typescript_reached
from spwn.engine.typescript import TypeScript
from spwn.runs import crashes, snapshots
from spwn.runs.folder import Folder, workflow_files
from spwn.runs.meta import Meta
from spwn.store.code import CodeTable
from spwn.workers.jobs import Jobs

_READ_AT_ONCE = 2
_MEANT_AS_META = re.compile(
    r"^(?!export const meta\b)(export +)?(const|let|var) +(?i:meta)\b"
    r"(?=[^;]{0,2000}?\b(permissions|budget|inputs|events|keepAlive|schedule) *:)",
    re.MULTILINE,
)
_COMMENT_OR_TEMPLATE = re.compile(r"/\*.*?(\*/|\Z)|//[^\n]*|`[^`]*`", re.DOTALL)


class Workflow(NamedTuple):
    name: str
    file: str
    """The workflow's file, relative to the workflows folder."""
    sources: dict[str, Source]
    meta: Meta | SpwnError
    shared_in: Path | None = None
    """For a global workflow, the folder that it is in."""

    def valid_meta(self) -> Meta:
        if isinstance(self.meta, SpwnError):
            raise SpwnError(self.meta.code, self.meta.message)
        return self.meta


class Catalog:
    """The workflows of one folder.

    Every lookup rescans it, so a file saved a moment ago is found even with no watcher.
    """

    def __init__(
        self,
        folder: Path,
        packages: Packages,
        typescript: TypeScript,
        code: CodeTable,
        quarantine: Callable[[], Jobs | None],
        shared: "Catalog | None" = None,
    ) -> None:
        """`quarantine` returns worker processes to evaluate modules in while the project is not allowed, and then None.

        `shared` is the catalog of global workflows. A workflow in `folder` hides a global one of the same name.
        """
        self._shared = shared
        self._quarantine = quarantine
        self._path = folder
        self._folder = Folder(folder, packages)
        self._typescript = typescript
        self._code = code
        self._sources: dict[str, Source] = {}
        self._files: dict[str, list[str]] = {}
        self._snapshot: tuple[dict[str, Source], str] | None = None
        self._metas: dict[str, tuple[dict[str, Source], Meta | SpwnError]] = {}
        """Each file's `meta`, with the sources that were loaded to read it."""
        self._reading = asyncio.Semaphore(_READ_AT_ONCE)

    async def all(self) -> list[Workflow]:
        holders = await self._holders()
        readings = [self._get_from(holders[name], name) for name in sorted(holders)]
        return (await asyncio.gather(self._compile_ahead(), asyncio.gather(*readings)))[1]

    async def get(self, name: str) -> Workflow:
        holder, name = await self._find(name)
        _, meta = holder._metas.get(holder._files[name][0], (None, None))
        # A timeout may only mean that the machine was busy, so read the module again.
        if isinstance(meta, SpwnError) and meta.code == "timeout":
            del holder._metas[holder._files[name][0]]
        return await self._get_from(holder, name)

    async def name_of(self, typed: str) -> str:
        """Returns the name of the workflow that `typed` means. It may be a file's name, as a shell completes it."""
        return (await self._find(typed))[1]

    async def map_delivery(self, name: str, delivery: Json) -> Json:
        """Gives what the workflow's `webhook` export returns for a delivery."""
        workflow = await self.get(name)
        async with self._reading:
            outcome, _ = await self._evaluate(workflow.sources, "mapDelivery", workflow.file, delivery)
        if outcome.error is not None:
            raise SpwnError(outcome.code or "invalid", outcome.error)
        return json.loads(outcome.value)

    async def snapshot(self, sources: dict[str, Source]) -> str:
        if self._shared and sources is self._shared._sources:
            return await self._shared.snapshot(sources)
        if not self._snapshot or self._snapshot[0] is not sources or not self._code.has(self._snapshot[1]):
            self._snapshot = sources, await snapshots.keep(self._code, sources)
        return self._snapshot[1]

    async def _holders(self, wanted: str | None = None) -> dict[str, "Catalog"]:
        """Returns the catalog that has each workflow.

        If this one has `wanted`, the global workflows are not scanned.
        """
        await self._scan()
        shared = await self._shared._holders() if self._shared and wanted not in self._files else {}
        return shared | dict.fromkeys(self._files, self)

    async def _find(self, typed: str) -> tuple["Catalog", str]:
        typed = unicodedata.normalize("NFC", typed)
        holders, stem = await self._holders(typed), Path(typed).stem
        if typed in holders:
            return holders[typed], typed
        if stem in holders and Path(typed).name in holders[stem]._files[stem]:
            return holders[stem], stem
        hint = did_you_mean(typed, sorted(holders)) if holders else f"write one with `spwn new {typed}`"
        raise SpwnError("not-found", f"there is no workflow '{typed}' in {FOLDER}/ or $SPWN_HOME/workflows/: {hint}")

    def _get_from(self, holder: "Catalog", name: str) -> Awaitable[Workflow]:
        """Starts reading a workflow. It captures the files now, since another scan may run before it is awaited."""
        reading = holder._workflow(name, holder._files[name], holder._sources)
        return reading if holder is self else _as_shared(reading, holder._path)

    async def _scan(self) -> None:
        sources = await asyncio.to_thread(self._folder.scan)
        if sources is self._sources:
            return
        if stems := {posixpath.splitext(path)[0] for path in sources.keys() ^ self._sources.keys()}:
            self._metas = {
                file: (modules, meta)
                for file, (modules, meta) in self._metas.items()
                if isinstance(meta, Meta) and not any(_may_be_shadowed(path, stems) for path in modules)
            }
        self._sources, self._files = sources, workflow_files(sources)

    async def _compile_ahead(self) -> None:
        """Starts compiling all unread workflows in parallel, since only a few of them are evaluated at a time."""
        unread = [files[0] for files in self._files.values() if files[0] not in self._metas]
        if unread and not self._quarantine():
            await asyncio.to_thread(self._typescript.prepare, typescript_reached(self._sources, unread))

    async def _workflow(self, name: str, files: list[str], sources: dict[str, Source]) -> Workflow:
        if len(files) > 1:
            clash = SpwnError("invalid", f"{' and '.join(files)} are both the workflow '{name}': rename or remove one")
            return Workflow(name, files[0], sources, clash)
        return Workflow(name, files[0], sources, self._known(files[0], sources) or await self._read(files[0], sources))

    def _known(self, file: str, sources: dict[str, Source]) -> Meta | SpwnError | None:
        modules, meta = self._metas.get(file, ({}, None))
        return meta if all(sources.get(path) == source for path, source in modules.items()) else None

    async def _read(self, file: str, sources: dict[str, Source]) -> Meta | SpwnError:
        async with self._reading:
            # Another task, such as the watcher's, may have read it while this one waited.
            if known := self._known(file, sources):
                return known
            outcome, loaded = await self._evaluate(sources, "readMeta", file)
            meta = _meta_from(outcome, file, sources[file].text)
            if sources is self._sources:
                self._metas[file] = {path: sources[path] for path in (file, *loaded)}, meta
            return meta

    async def _evaluate(
        self, sources: dict[str, Source], kind: str, file: str, *arguments: object
    ) -> tuple[Outcome, list[str]]:
        entry, suspect = entry_of(file, sources), crashes.suspect_of_workflow(self._path / file, sources[file].text)
        if suspect in crashes.barred_workflows:
            why = "its code crashed the server, so it is not loaded again until the file changes"
            return Outcome(error=f"{entry}: {why}", code="invalid"), []
        if jobs := self._quarantine():
            return await jobs.evaluate(sources, kind, entry, *arguments)
        modules = Modules(sources, self._typescript)
        return await evaluate(modules, kind, entry, *arguments, suspect=suspect), modules.loaded


async def _as_shared(reading: Awaitable[Workflow], folder: Path) -> Workflow:
    """Marks a workflow as global, and corrects the path in its error, which the engine gives as a project's."""
    workflow = (await reading)._replace(shared_in=folder)
    if isinstance(error := workflow.meta, SpwnError):
        return workflow._replace(meta=SpwnError(error.code, error.message.replace(FOLDER, str(folder))))
    return workflow


def _may_be_shadowed(module: str, new_stems: set[str]) -> bool:
    """Whether an import that found `module` could now find one of the new files instead."""
    return not new_stems.isdisjoint((posixpath.splitext(module)[0], posixpath.dirname(module)))


def entry_of(file: str, sources: dict[str, Source]) -> str:
    return f"{FOLDER}/{sources[file].link or file}"


def _meta_from(outcome: Outcome, file: str, text: str) -> Meta | SpwnError:
    if outcome.error is not None:
        return SpwnError(outcome.code or "invalid", outcome.error)
    if outcome.value == "null" and (found := _MEANT_AS_META.search(_COMMENT_OR_TEMPLATE.sub("", text))):
        return SpwnError("invalid", f"{FOLDER}/{file}: `{found[0]}` is not read: write `export const meta`")
    try:
        meta = parse(Meta, {} if outcome.value == "null" else json.loads(outcome.value), f"{FOLDER}/{file}: meta")
        for name, schema in (meta.events or {}).items():
            schemas.check(schema, f"{FOLDER}/{file}: meta.events.{name}")
    except SpwnError as error:
        return error
    return meta
