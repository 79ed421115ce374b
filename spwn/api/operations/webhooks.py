"""The operation behind `spwn webhook`, which gives a workflow's webhook path and secret."""

from urllib.parse import quote

from typing_extensions import TypedDict

from spwn.api.operation import operation
from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.core.webhook_secrets import secret_of_workflow
from spwn.runs.catalog import Catalog
from spwn.runs.projects import Projects

_NOT_ALLOWED = "this project takes no deliveries until you run `spwn allow`"


class WorkflowRef(InputModel):
    workflow: str


class WebhookAddress(TypedDict):
    path: str
    secret: str
    port: int | None
    """That of `[webhooks]` in the settings."""
    warning: str | None
    """Why no delivery can be taken yet."""


@operation(http="GET /webhook", socket_only=True)
async def address(
    params: WorkflowRef, project: Project, projects: Projects, home: Home, settings: Settings
) -> WebhookAddress:
    """Gives the path and the secret of a workflow's webhook."""
    settings.reload()
    name = await (catalog := projects.catalog(project)).name_of(params.workflow)
    warning = await _missing_export(catalog, name) if projects.is_allowed(project) else _NOT_ALLOWED
    return {
        "path": f"/webhooks/{project.id}/{quote(name, safe='')}",
        "secret": secret_of_workflow(home, project.id, name),
        "port": settings.current.webhooks.port,
        "warning": warning,
    }


async def _missing_export(catalog: Catalog, name: str) -> str | None:
    """Warns if the workflow exports no `webhook`, by calling it. It has no API to use, and other errors are ignored."""
    try:
        await catalog.map_delivery(name, {"id": "", "event": "", "payload": {}})
    except SpwnError as error:
        if error.code == "not-found":
            return f"{name} takes no deliveries until it exports a function `webhook`, which maps one to an event"
    return None
