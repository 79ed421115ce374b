"""`spwn.github`."""

from typing import Any

from pydantic import Field

from spwn.core.http import is_read
from spwn.core.models import InputModel
from spwn.github import checks
from spwn.github.client import is_mutation
from spwn.host.calls import host_call
from spwn.host.context import Context


class Rest(InputModel):
    method: str
    path: str
    body: str | None = Field(None, alias="json")


class Document(InputModel):
    query: str
    variables: dict[str, Any] = Field(default_factory=dict)


class Listing(InputModel):
    path: str


class Commit(InputModel):
    repo: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    sha: str = Field(min_length=1)
    timeout_ms: float = Field(3_600_000, gt=0)


@host_call(
    "spwn.github.paginate",
    needs=lambda permit, given: permit.github(writes=False),
    waiting=lambda given: f"GitHub: all of {given.path}",
)
async def paginate(context: Context, given: Listing) -> object:
    return await context.github.paginate(given.path)


@host_call(
    "spwn.github.waitForChecks",
    needs=lambda permit, given: permit.github(writes=False),
    waiting=lambda given: f"the checks on {given.sha[:12]}",
)
async def wait_for_checks(context: Context, given: Commit) -> object:
    return await checks.wait_for_checks(context.github, given.repo, given.sha, given.timeout_ms / 1000)


@host_call(
    "spwn.github.rest",
    needs=lambda permit, given: permit.github(writes=not is_read(given.method)),
    effects=lambda given: not is_read(given.method),
    waiting=lambda given: f"GitHub: {given.method} {given.path}",
)
async def rest(context: Context, given: Rest) -> object:
    return await context.github.rest(given.method, given.path, given.body)


@host_call(
    "spwn.github.graphql",
    needs=lambda permit, given: permit.github(writes=is_mutation(given.query)),
    effects=lambda given: is_mutation(given.query),
    waiting=lambda given: "GitHub: GraphQL",
)
async def graphql(context: Context, given: Document) -> object:
    return await context.github.graphql(given.query, given.variables)
