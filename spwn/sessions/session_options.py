"""The options of a new session. The docstrings of `NewSession`'s fields become the comments in `spwn.d.ts`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from spwn.agents.equipment import EquipOptions
from spwn.agents.protocol import Tuning
from spwn.core.config import ConfineOption
from spwn.core.models import TypeScript
from spwn.sessions.agent import READY_SECONDS
from spwn.sessions.prompt_options import PermissionMode, PromptOptions
from spwn.sessions.sites import ExtraMounts


def _as_machine(given: object) -> object:
    """Validates `machine`. Ray's labels are text, so `true` and `2` become "true" and "2"."""
    if isinstance(given, dict) and all(isinstance(value, str | int | float) for value in given.values()):
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()}
    if given != "local":
        raise ValueError('it is "local", or labels such as { gpu: "a100" }')
    return given


MachineOption = Annotated[Literal["local"] | dict[str, str], BeforeValidator(_as_machine)]


class NewSession(PromptOptions, EquipOptions):
    title: str | None = None
    key: str | None = None
    """Your own name for the session, unique within the workflow."""
    agent: str | None = None
    """An id from `agents.list()`."""
    prompt: str = ""
    """Sent at once. `waitForTurn` gives the reply."""
    permission_mode: PermissionMode | None = None
    """By default a confined agent asks for nothing, and any other has "acceptEdits", so that only its commands may
    need permission. "default" asks before edits too."""
    model: str | None = None
    """By default, the agent's own choice."""
    base: str | None = None
    """Any ref. By default, the branch that the run's autostart is pinned to, or else the one that is checked out."""
    branch: str | None = None
    """The name of its branch, which must be new. By default, one under `spwn/`."""
    fetch: bool = False
    """Fetch the base first. A local branch is not moved: the session starts from its upstream, if that is newer."""
    from_session: Annotated[str, TypeScript("Session | string")] | None = Field(None, alias="from")
    """Start at another session's last commit."""
    confine: ConfineOption | None = None
    """Whether it works in a sandbox, and with what. By default as `meta.confine` says, or else wherever it can."""
    machine: MachineOption | None = None
    """With a cluster: the labels that its node must have, or "local" to keep it on this machine."""
    ready_timeout_ms: float = Field(READY_SECONDS * 1000, gt=0)
    """How long the agent may take to start. Two minutes by default."""

    def of_the_turn(self) -> dict[str, Any]:
        """Returns the first turn's options. The model and mode are left out, since they belong to the whole session."""
        return {name: value for name, value in super().of_the_turn().items() if name not in ("model", "permissionMode")}


class Headless(NamedTuple):
    """The settings of a headless session: one that has nobody to ask, and whose agent ends with its caller."""

    cwd: Path | None = None
    """An existing folder to work in, with no worktree and no commit."""
    checks: dict[str, Any] | None = None
    tuning: Tuning | None = None
    beside: ExtraMounts | None = None
    obstacle: str | None = None
    """Why the work cannot be done in a sandbox, if the caller knows a reason."""
