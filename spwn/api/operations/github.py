"""`spwn.github`."""

from typing import Any

from pydantic import Field

from spwn.api.bridge import Bridge
from spwn.api.operation import operation
from spwn.core.http import is_read
from spwn.core.models import InputModel, Json, JsonText
from spwn.github import checks
from spwn.github.client import is_mutation


class RestCall(InputModel):
    method: str
    path: str
    body: JsonText | None = Field(None, alias="json")


class GraphqlCall(InputModel):
    query: str
    variables: dict[str, Any] = Field(default_factory=dict)


class ListPath(InputModel):
    path: str


class CommitRef(InputModel):
    repo: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    sha: str = Field(min_length=1)
    timeout_ms: float = Field(3_600_000, gt=0)


@operation(
    workflow="spwn.github.paginate",
    needs=lambda permit, params: permit.github(writes=False),
    waiting=lambda params: f"GitHub: all of {params.path}",
)
async def paginate(params: ListPath, caller: Bridge) -> list[Json]:
    return await caller.github.paginate(params.path)


@operation(
    workflow="spwn.github.waitForChecks",
    needs=lambda permit, params: permit.github(writes=False),
    waiting=lambda params: f"the checks on {params.sha[:12]}",
)
async def wait_for_checks(params: CommitRef, caller: Bridge) -> checks.ChecksOutcome:
    return await checks.wait_for_checks(caller.github, params.repo, params.sha, params.timeout_ms / 1000)


@operation(
    workflow="spwn.github.rest",
    needs=lambda permit, params: permit.github(writes=not is_read(params.method)),
    effects=lambda params: not is_read(params.method),
    waiting=lambda params: f"GitHub: {params.method} {params.path}",
)
async def rest(params: RestCall, caller: Bridge) -> Json:
    return await caller.github.rest(params.method, params.path, params.body)


@operation(
    workflow="spwn.github.graphql",
    needs=lambda permit, params: permit.github(writes=is_mutation(params.query)),
    effects=lambda params: is_mutation(params.query),
    waiting=lambda params: "GitHub: GraphQL",
)
async def graphql(params: GraphqlCall, caller: Bridge) -> Json:
    return await caller.github.graphql(params.query, params.variables)
