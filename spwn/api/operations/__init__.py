"""One module for each subject. `call("fs.read", ...)` in `runtime/` reaches the function `read` in `fs.py`."""

_WITH_ROUTES = (
    *("machine", "projects", "runs", "workflows", "inbox"),
    *("sessions", "turns", "landing", "commands", "fs", "agents", "doctor", "openapi"),
    *("usage", "secrets", "notifications", "webhooks", "upkeep", "cluster", "tools", "markdown"),
    *("packets", "packet_runs"),  # which take longest to import
)
MODULES_WITH_ROUTES = tuple(f"{__name__}.{name}" for name in _WITH_ROUTES)
"""A request tries these in order, and imports only those that it reaches. All routes of one path are in one module."""
