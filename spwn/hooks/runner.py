"""Finds and runs hook scripts, and lets one that is running ask a question through `spwn prompt`."""

import codecs
import os
import secrets
import shlex
import sys
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from typing_extensions import TypedDict

from spwn.core.config import Settings
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.project import Project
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
"""Is called with the hook's event, its session's id and its question, and gives the answer, or None to decline."""

_EVENTS = (
    *("session-created", "session-ready", "session-turn", "session-deleted", "session-integrate"),
    *("workflow-started", "workflow-stopped"),
)
_OUTPUT_KEPT = 16 << 10
_LARGEST_SCRIPT = 100 << 10  # that can be passed to a shell as one argument


class HookRun(TypedDict):
    script: str
    ok: bool
    exitCode: int | None
    output: str
    """The end of what the script wrote, which is where a failure says why."""


@dataclass(frozen=True)
class HookContext:
    """A hook context says where hooks are run, and for whom."""

    project: Project
    env: Environment
    log: Callable[[str, str], None]
    launcher: Launcher
    cwd: Path
    variables: Mapping[str, str | None]
    on_prompt: HookPromptHandler | None = None


class Hooks:
    def __init__(self, home: Home, settings: Settings, projects: ProjectTable) -> None:
        self._home = home
        self._settings = settings
        self._projects = projects
        self._running: dict[str, tuple[str, HookContext]] = {}

    def scripts(self, project: Project, event: str) -> list[Path]:
        """Gives an event's scripts. A project's come from its own folder, never a worktree that an agent can edit."""
        found: list[Path] = []
        for folder in self._folders(project):
            listed = _inside([folder])
            found += _named(listed, f"{event}.sh") + _inside(_named(listed, f"{event}.d"))
        return [path for path in found if path.is_file() and (_is_shell(path) or os.access(path, os.X_OK))]

    def never_run(self, project: Project, *events: str) -> list[str]:
        """Names the files that look meant as a hook for one of `events`, or for any, and that are not run."""
        import difflib

        wanted, said = _names(events or _EVENTS), []
        for path in _inside([self._home.hooks, own := project.dir / ".spwn" / "hooks"]):
            if (name := _plain(path.name)) in wanted and path.parent == own and own not in self._folders(project):
                said.append(f"{path} is not run until `spwn allow`")
            elif not name.startswith(_names(_EVENTS)) and (near := difflib.get_close_matches(name, wanted, 1, 0.8)):
                said.append(f"{path} is never run: did you mean '{near[0]}'?")
        return said

    async def run(self, event: str, context: HookContext) -> list[HookRun]:
        """Runs all of an event's scripts, even after one has failed. A failure is logged."""
        return [await self._run(script, event, context) for script in self.scripts(context.project, event)]

    async def ask(self, ticket: str, question: HookQuestion) -> str | None:
        if ticket not in self._running:
            raise SpwnError("invalid", "`spwn prompt` works only inside a hook that is running")
        event, context = self._running[ticket]
        session_id = context.variables["SPWN_TERMINAL_ID"] or ""
        return await context.on_prompt(event, session_id, question) if context.on_prompt else None

    def _folders(self, project: Project) -> list[Path]:
        own = [project.dir / ".spwn" / "hooks"] if self._projects.is_allowed(project.id) else []
        return list(dict.fromkeys((self._home.hooks, *own)))

    async def _run(self, script: Path, event: str, context: HookContext) -> HookRun:
        config, ticket = self._settings.current, secrets.token_hex(16)
        name = str(script.relative_to(context.project.dir) if script.is_relative_to(context.project.dir) else script)
        variables = {
            **{key: value or "" for key, value in context.variables.items()},
            "SPWN_EVENT": event,
            "SPWN_BIN": str(Path(sys.executable).with_name("spwn")),
            "SPWN_HOME": str(self._home.path),
            "SPWN_PROJECT_DIR": str(context.project.dir),
            "SPWN_WORKTREE": str(context.cwd),
            "SPWN_HOOK": ticket,
        }
        seconds = config.integrate_timeout_seconds if event == "session-integrate" else config.hook_timeout_seconds
        self._running[ticket] = event, context
        try:
            finished = await run_command(
                context.launcher,
                _command(script),
                cwd=context.cwd,
                env=context.env.for_child(variables),
                timeout=seconds,
                name="it",
                keep_last=_OUTPUT_KEPT,
            )
            code, output = finished.code, finished.stdout.decode(errors="replace")
            problem = "it was killed" if code is None else f"exit code {code}"
        except (SpwnError, OSError) as error:
            code, problem = None, str(error)
            output = f"{error.details.get('stdout', '') if isinstance(error, SpwnError) else ''}{problem}"
        finally:
            del self._running[ticket]
        if output.strip():
            context.log("hook", f"{name}: {output.rstrip()}")
        if code != 0:
            context.log("warn", f"the hook {name} failed: {problem}")
        return HookRun(script=name, ok=code == 0, exitCode=code, output=context.env.mask(output))


def _plain(name: str) -> str:
    return "".join(name.split()).lower()


def _names(events: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{event}{ending}" for event in events for ending in (".sh", ".d"))


def _is_shell(path: Path) -> bool:
    return _plain(path.suffix) == ".sh"


def _inside(folders: list[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.glob("[!.]*"))]


def _named(paths: list[Path], name: str) -> list[Path]:
    """Matches `name` in any letter case, as macOS does, and with any stray spaces."""
    return [path for path in paths if _plain(path.name) == name]


def _command(script: Path) -> list[str]:
    """Gives the command for a script. The kernel and the shell trip over a Windows editor's BOM and CRLF."""
    with script.open("rb") as file:
        saved = file.read(_LARGEST_SCRIPT)
    text = saved.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    names_interpreter = text.startswith(b"#!") and os.access(script, os.X_OK)
    if not names_interpreter and not _is_shell(script):
        return [str(script)]
    if text == saved or len(saved) == _LARGEST_SCRIPT:
        return [str(script)] if names_interpreter else ["/bin/sh", str(script)]
    interpreter = shlex.split(os.fsdecode(text[2:].partition(b"\n")[0])) if names_interpreter else ["/bin/sh"]
    is_shell = any(word.endswith("sh") for word in interpreter)
    return [*interpreter, *(["-c", os.fsdecode(text)] if is_shell else []), str(script)]
