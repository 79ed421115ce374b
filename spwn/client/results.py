"""The answers of the client's sessions. `make generate` writes this file from the declarations."""

# fmt: off
# ruff: noqa: E501
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class LatestLanding:
    commit: str
    """The commit that the base was moved to."""
    at: int


RunStatus = Literal["running", "stopping", "restarting", "parked", "finished", "failed", "stopped", "interrupted", "stuck"]


@dataclass(frozen=True, kw_only=True)
class SessionFields:
    id: str
    title: str
    kind: Literal["agent"]
    agent: str
    workflow: str | None
    key: str | None
    branch: str | None
    """Null only for an `agents.run` that had no worktree, or changed nothing."""
    base_branch: str | None
    cwd: str
    """The worktree."""
    confined: bool
    """Its agent, and all that runs on what the agent wrote, is in a sandbox."""
    machine: str | None
    """Where it last ran: "local", or a node of the cluster. Null if it is for the cluster, and has yet to run."""
    session_id: str | None
    """The agent's own id for the conversation."""
    awaiting_turn: bool
    """A prompt was sent whose reply `waitForTurn` has not yet returned. Kept across restarts."""
    ready: bool
    """`markReady` has said that its work may land. Landing clears it, and so does a prompt unless a merge is open."""
    landed: LatestLanding | None
    """Its latest landing, even if a person has since taken that back."""
    run_status: RunStatus | None
    """Of the run that made it, or a later one of that workflow that prompted it. Null if a person made it."""


SessionStatus = Literal["thinking", "blockedPermission", "blockedQuestion", "done", "error", "idle"]


@dataclass(frozen=True, kw_only=True)
class ReportItem:
    kind: str
    repo: str | None
    path: str | None
    command: str | None
    cwd: str | None
    ok: bool
    fault: bool
    details: str


@dataclass(frozen=True, kw_only=True)
class Report:
    ok: bool
    items: list[ReportItem]
    failures: list[ReportItem]
    faults: list[ReportItem]
    """The checks that could not run."""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    attempt: int
    mode: Literal["run", "retry", "repair"]
    status: Literal["running", "completed", "failed", "verification_failed", "verifier_fault"]
    resumes: int
    failure_class: str | None
    error: str | None
    report: Report | None
    started_at: int
    completed_at: int | None


@dataclass(frozen=True, kw_only=True)
class Refusal:
    title: str
    command: str | None


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What the agent does not report is null, never 0."""

    tokens: int | None
    usd: float | None


@dataclass(frozen=True, kw_only=True)
class FinishedTurn:
    value: Any = None
    report: Report | None = None
    attempts: list[Attempt] | None = None
    text: str | None
    """All that the agent said in the turn."""
    commit: str | None
    """Null if nothing changed."""
    held_back: list[str]
    """New files that were left out of the commit: secrets, and anything over 50 MB."""
    refused: list[Refusal]
    """The requests for permission that were refused."""
    usage: Usage
    blocked: None = None
    turn_uuid: str
    status: Literal["done", "idle"]
    """It is "idle" if the turn was interrupted."""


@dataclass(frozen=True, kw_only=True)
class AgentOption:
    id: str
    label: str
    kind: str
    description: str | None = None


@dataclass(frozen=True, kw_only=True)
class AgentRequest:
    kind: Literal["permission", "question"]
    title: str
    options: list[AgentOption]
    command: str | None = None
    """The command that the agent wants to run."""
    plan: str | None = None
    """The plan that the agent wants approved."""
    diff: str | None = None
    """The edit that the agent wants to make, as a unified diff."""
    multiple: bool | None = None
    """The question takes several of its options: answer with a JSON list of them, or with commas between."""
    tool_kind: str | None = None
    """For a permission, as the protocol names it: "execute", "edit", "read", "fetch", "other" and more."""
    input: Any = None
    """The tool's input, as the agent words it."""
    paths: list[str] | None = None
    """The files that it is about."""


@dataclass(frozen=True, kw_only=True)
class BlockedTurn:
    blocked: Literal[True]
    status: Literal["blockedPermission", "blockedQuestion"]
    screen: str
    """The recent conversation and the open question, as text."""
    request: AgentRequest
    text: None = None
    value: None = None


TurnResult = FinishedTurn | BlockedTurn


@dataclass(frozen=True, kw_only=True)
class TranscriptBlock:
    kind: Literal["text", "thinking", "toolUse", "toolResult"]
    text: str
    name: str | None
    is_error: bool
    id: str | None


@dataclass(frozen=True, kw_only=True)
class TranscriptTurn:
    uuid: str
    parent_uuid: str | None
    role: Literal["user", "assistant"]
    """A tool's result is the user's."""
    timestamp: str
    model: str | None
    blocks: list[TranscriptBlock]


@dataclass(frozen=True, kw_only=True)
class ExecResult:
    code: int | None
    """Null after a signal."""
    ok: bool
    stdout: str
    stderr: str


@dataclass(frozen=True, kw_only=True)
class Overlap:
    terminal_id: str
    """The other session's `id`."""
    title: str
    files: list[str]


@dataclass(frozen=True, kw_only=True)
class SessionMergeStatus:
    branch: str | None
    base_branch: str | None
    head: str | None
    """`head` and `base` are the two commits that were compared."""
    base: str | None
    ahead: int
    behind: int
    changed_files: list[str]
    conflicts: list[str]
    """The files that would conflict."""
    preview_unavailable: str | None
    """Why `conflicts` could not be worked out."""
    uncommitted: bool
    mid_turn: bool
    will_fast_forward: bool
    sync_conflicts: list[str]
    """The files of a sync that are not resolved yet."""
    overlaps: list[Overlap]
    """Other sessions, for the same base, that have changed some of the same files."""
    merge_path: list[str]
    """The base, then that one's base for as long as it is a session's branch."""
    blocker: str | None
    """Why `merge` would be refused just now, other than for a conflict."""
    awaits_consent: bool
    """The blocker is a change to a protected path, which a finished session's inbox item asks about."""
    human_blockers: list[str]
    """Files with a person's uncommitted work that landing would touch."""
    staging_ahead: int
    """Always 0, with `stagingFiles` empty: work is never put on a staging branch."""
    staging_files: list[str]


@dataclass(frozen=True, kw_only=True)
class UpToDate:
    outcome: Literal["upToDate"]


@dataclass(frozen=True, kw_only=True)
class Merged:
    outcome: Literal["merged"]
    summary: str


@dataclass(frozen=True, kw_only=True)
class Conflicted:
    outcome: Literal["conflicted"]
    conflicts: list[str]


@dataclass(frozen=True, kw_only=True)
class ReplayedResolution:
    outcome: Literal["replayedResolution"]
    files: list[str]


SyncOutcome = UpToDate | Merged | Conflicted | ReplayedResolution


@dataclass(frozen=True, kw_only=True)
class HookRun:
    script: str
    ok: bool
    exit_code: int | None
    output: str
    """The end of what the script wrote, which is where a failure says why."""


@dataclass(frozen=True, kw_only=True)
class VerifiedMember:
    id: str
    head: str
    ready: bool


@dataclass(frozen=True, kw_only=True)
class VerifyOutcome:
    ok: bool
    """False if there are no scripts."""
    no_scripts: bool
    runs: list[HookRun]
    head: str
    base: str
    tree: str | None = None
    """The id of the files that were checked."""
    members: list[VerifiedMember] | None = None
    """Null unless `with` was given. Then, those sessions and then this one, less any that had landed already."""
    overlapped: bool | None = None
    """Another verification ran meanwhile, and the two could have used the same port or database."""


@dataclass(frozen=True, kw_only=True)
class Pushed:
    remote: str
    branch: str
    commit: str
    uncommitted: bool | None = None
    """True if the worktree has work that is not committed, and so was not pushed."""
