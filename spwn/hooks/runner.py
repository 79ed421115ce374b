"""Runs hook scripts, and lets a running hook ask a question through `spwn prompt`."""

import contextlib
import secrets
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from spwn.core.config import Settings
from spwn.core.environment import OWN_PROGRAMS, Environment
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.hooks.scripts import EVENTS, command_for, misnamed, runnable, unrunnable
from spwn.hooks.staging import Staging
from spwn.processes import Launcher, run_command
from spwn.store.projects import ProjectTable


class HookOption(TypedDict):
    label: str
    description: str | None


class HookQuestion(TypedDict):
    question: str
    header: str | None
    multiSelect: bool
    options: list[HookOption]


HookPromptHandler = Callable[[str, str, HookQuestion], Awaitable[str | None]]
"""Takes the hook's event, its session's id and its question, and returns the answer, or None to decline."""

_OUTPUT_KEPT = 16 << 10


class AskFromHook(InputModel):
    ticket: str
    """The hook's `SPWN_HOOK`."""
    question: str
    header: str | None = None
    multi_select: bool = False
    options: list[str] = Field(default_factory=list)


class HookRun(TypedDict):
    script: str
    ok: bool
    exitCode: int | None
    output: str
    """The end of what the script wrote, which is where a failure says why."""


class MergeChecks(NamedTuple):
    """The `session-integrate` hooks that a landing must pass."""

    scripts: list[Path]
    broken: dict[Path, str]
    """The files that look like such a hook but cannot run, each with the reason."""
    root: Path
    """The folder that their names are shown relative to."""

    @property
    def failures(self) -> list[HookRun]:
        """The broken files that fail a landing. A misnamed file that is not a shell script may be just a helper."""
        return [
            HookRun(script=(name := _display_name(path, self.root)), ok=False, exitCode=None, output=f"{name} {why}")
            for path, why in self.broken.items()
            if path.is_symlink() or path.suffix.lower() in (".sh", ".d") or path.parent.suffix.lower() == ".d"
        ]

    @property
    def warnings(self) -> list[str]:
        return [f"{_display_name(path, self.root)} {why}" for path, why in self.broken.items()]


@dataclass(frozen=True)
class HookContext:
    """Where hooks are run, and for whom."""

    project: Project
    env: Environment
    log: Callable[[str, str], None]
    launcher: Launcher
    cwd: Path
    variables: Mapping[str, str | None]
    on_prompt: HookPromptHandler | None = None
    staging: Staging | None = None
    """Where to copy the scripts, if the launcher is confined."""


class Hooks:
    def __init__(self, home: Home, settings: Settings, projects: ProjectTable) -> None:
        self._home = home
        self._settings = settings
        self._projects = projects
        self._running: dict[str, tuple[str, HookContext]] = {}

    def scripts(self, project: Project, event: str, spwn_folder: Path | None = None) -> list[Path]:
        """Returns an event's scripts. A project's never come from a worktree, where an agent could edit them."""
        return runnable(self._folders(project, (spwn_folder or project.own_folder) / "hooks"), event)

    def has_none(self, project: Project) -> bool:
        """Quickly checks that there is no hooks folder at all, for work that takes only milliseconds itself."""
        return not (self._home.hooks.exists() or (project.dir / ".spwn/hooks").exists())

    def never_run(self, project: Project) -> list[str]:
        """Returns a warning for each file that looks like a hook but is not run."""
        reasons = self._not_run(project, project.own_folder / "hooks", EVENTS)
        return [f"{path} {why}" for path, why in reasons.items()]

    def checks(self, project: Project, spwn_folder: Path) -> MergeChecks:
        """Returns the `session-integrate` hooks. `spwn_folder` is `.spwn` as the session's base has it."""
        own, event = spwn_folder / "hooks", "session-integrate"
        folders = self._folders(project, own)
        broken = self._not_run(project, own, [event])
        return MergeChecks(runnable(folders, event), broken, spwn_folder.parent)

    async def run(self, event: str, found: Sequence[Path], context: HookContext) -> list[HookRun]:
        """Runs all of an event's scripts, even after one has failed. A failure is logged."""
        return [await self._run(script, self._name_of(script), event, context) for script in found]

    async def run_checks(self, checks: MergeChecks, context: HookContext) -> list[HookRun]:
        """Like `run`, for a landing's checks. A check that cannot run counts as a failure."""
        runs = [
            await self._run(each, _display_name(each, checks.root), "session-integrate", context)
            for each in checks.scripts
        ]
        for failure in checks.failures:
            context.log("warn", f"the hook {failure['output']}")
        return [*runs, *checks.failures]

    async def ask(self, asked: AskFromHook) -> str | None:
        if asked.ticket not in self._running:
            raise SpwnError("invalid", "`spwn prompt` works only inside a hook that is running")
        event, context = self._running[asked.ticket]
        question: HookQuestion = {
            "question": asked.question,
            "header": asked.header,
            "multiSelect": asked.multi_select,
            "options": [{"label": label, "description": None} for label in asked.options],
        }
        session_id = context.variables["SPWN_TERMINAL_ID"] or ""
        return await context.on_prompt(event, session_id, question) if context.on_prompt else None

    def _name_of(self, script: Path) -> str:
        """Returns a project's script as `.spwn/hooks/...`, and one from `SPWN_HOME` by its full path."""
        if script.is_relative_to(self._home.hooks):
            return str(script)
        return _display_name(script, script.parents[2 if script.parent.name == "hooks" else 3])

    def _folders(self, project: Project, own: Path) -> list[Path]:
        folders = [self._home.hooks, own] if self._projects.is_allowed(project.id) else [self._home.hooks]
        return list(dict.fromkeys(folders))

    def _not_run(self, project: Project, own: Path, events: Sequence[str]) -> dict[Path, str]:
        """Returns the files that look like a hook for one of `events` but are not run, each with the reason."""
        folders, typos = self._folders(project, own), misnamed([self._home.hooks, own], events)
        found = {path: f"is never run: did you mean '{near}'?" for path, near in typos.items()}
        for event in events:
            found |= {path: f"cannot run: {why}" for path, why in unrunnable(folders, event).items()}
            if own not in folders:
                found |= dict.fromkeys(runnable([own], event), "is not run until `spwn allow`")
        return found

    async def _run(self, script: Path, name: str, event: str, context: HookContext) -> HookRun:
        config, ticket = self._settings.current, secrets.token_hex(16)
        variables = {
            **{key: value or "" for key, value in context.variables.items()},
            "SPWN_EVENT": event,
            "SPWN_BIN": str(Path(sys.executable).with_name("spwn")),
            "SPWN_HOME": str(self._home.path),
            "SPWN_PROJECT_DIR": str(context.project.dir),
            "SPWN_WORKTREE": str(context.cwd),
            "SPWN_HOOK": ticket,
        }
        if staging := context.staging:
            variables |= {
                "SPWN_BIN": f"{OWN_PROGRAMS}/spwn",
                "SPWN_HOOK_PORT": str(staging.port),
                "SPWN_PROJECT_DIR": str(staging.project or context.project.dir),
            }
        seconds = config.integrate_timeout_seconds if event == "session-integrate" else config.hook_timeout_seconds
        self._running[ticket] = event, context
        try:
            with staging.copy_of(script, event) if staging else contextlib.nullcontext(script) as copy:
                finished = await run_command(
                    context.launcher,
                    command_for(copy),
                    cwd=context.cwd,
                    env=context.env.for_child(variables),
                    timeout=seconds,
                    name="it",
                    keep_last=_OUTPUT_KEPT,
                )
            code, output = finished.code, finished.stdout.decode(errors="replace")
            problem = "it was killed" if code is None else f"exit code {code}"
        except (SpwnError, OSError, ValueError) as error:
            code, problem = None, str(error)
            output = f"{error.details.get('stdout', '') if isinstance(error, SpwnError) else ''}{problem}"
        finally:
            del self._running[ticket]
        if output.strip():
            context.log("hook", f"{name}: {output.rstrip()}")
        if code != 0:
            context.log("warn", f"the hook {name} failed: {problem}")
        return HookRun(script=name, ok=code == 0, exitCode=code, output=context.env.mask(output))


def _display_name(script: Path, root: Path) -> str:
    return str(script.relative_to(root) if script.is_relative_to(root) else script)
