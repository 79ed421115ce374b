"""The HTTP API's routes, under `/api`. `docs/http.md` describes them for users."""

from collections.abc import Awaitable, Callable

from spwn.server import inbox, machine, projects, runs, sessions, workflows
from spwn.server.caller import Caller
from spwn.server.service import Service

Operation = Callable[[Service, Caller], Awaitable[object]]
"""Gives a JSON value, or a generator of lists of them, which is sent as lines of JSON."""

_Routes = list[tuple[str, str, Operation]]

ON_THE_SOCKET_ONLY: _Routes = [
    ("POST", "/shutdown", machine.shutdown),
    ("PUT", "/token", machine.set_token),
    ("DELETE", "/token", machine.clear_token),
    ("POST", "/listener", machine.listen),
    ("POST", "/sessions/{session}/attachment", sessions.attach),
    ("GET", "/sessions/{session}/release", sessions.await_release),
    ("POST", "/packets/{operation}", machine.packet),
    ("POST", "/hook-prompts", sessions.hook_prompt),
]
EVERYWHERE: _Routes = [
    ("GET", "/status", machine.status),
    ("GET", "/doctor", machine.doctor),
    ("GET", "/changes", projects.changes),
    ("GET", "/projects", projects.listed),
    ("GET", "/project", projects.show),
    ("PUT", "/allowed", projects.set_allowed),
    ("GET", "/examples", workflows.examples),
    ("GET", "/workflows", workflows.listed),
    ("POST", "/workflows", workflows.new),
    ("GET", "/state", workflows.state),
    ("PUT", "/autostart", workflows.set_autostart),
    ("GET", "/runs", runs.listed),
    ("POST", "/runs", runs.start),
    ("POST", "/runs/{run:path}/stop", runs.stop),
    ("GET", "/runs/{run:path}/log", runs.log),
    ("GET", "/runs/{run:path}/status", runs.status),
    ("GET", "/runs/{run:path}/timeline", runs.timeline),
    ("POST", "/runs/{run:path}/resume", runs.resume),
    ("POST", "/events", inbox.emit),
    ("GET", "/inbox", inbox.listed),
    ("POST", "/inbox/{item}/reply", inbox.reply),
    ("GET", "/sessions", sessions.listed),
    ("POST", "/sessions", sessions.create),
    ("GET", "/sessions/{session}", sessions.show),
    ("DELETE", "/sessions/{session}", sessions.delete),
    ("POST", "/sessions/{session}/prompts", sessions.send),
    ("POST", "/sessions/{session}/answer", sessions.answer),
    ("POST", "/sessions/{session}/interrupt", sessions.interrupt),
    ("GET", "/sessions/{session}/transcript", sessions.transcript),
    ("GET", "/sessions/{session}/diff", sessions.diff),
    ("POST", "/sessions/{session}/sync", sessions.sync),
    ("POST", "/sessions/{session}/ready", sessions.ready),
    ("POST", "/sessions/{session}/merge", sessions.merge),
]
FOR_ANY_VERSION = (machine.status, machine.shutdown, runs.stop, runs.log, runs.listed, sessions.hook_prompt)
"""What a newer command can still ask of this server."""
