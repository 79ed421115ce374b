"""The operations behind `spwn.github`. `spwn/github/` makes the requests."""

from typing import Any

from pydantic import Field, field_validator

from spwn.api.bridge import Bridge
from spwn.api.operation import operation
from spwn.core.http import is_read
from spwn.core.models import InputModel, Json, JsonText
from spwn.github import checks, pages
from spwn.github.graphql import is_mutation

# These headers could change the token, the server or the method, which are what the permissions were checked for.
_RESERVED_HEADERS = ("authorization", "host", "content-length", "transfer-encoding", "x-http-method-override")


class WithHeaders(InputModel):
    headers: dict[str, str] = Field(default_factory=dict)

    @field_validator("headers")
    @classmethod
    def _in_lower_case(cls, given: dict[str, str]) -> dict[str, str]:
        headers = {name.lower(): value for name, value in given.items()}
        for name in _RESERVED_HEADERS:
            if name in headers:
                raise ValueError(f"{name} cannot be set here; spwn.fetch sends any header")
        return headers


class RestCall(WithHeaders):
    method: str
    path: str
    body: JsonText | None = Field(None, alias="json")


class GraphqlCall(WithHeaders):
    query: str
    variables: dict[str, Any] = Field(default_factory=dict)


class ListPath(WithHeaders):
    path: str
    limit: int | None = Field(None, gt=0)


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
    return await pages.paginate(caller.github, params.path, params.headers, params.limit)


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
    return await caller.github.rest(params.method, params.path, params.body, params.headers)


@operation(
    workflow="spwn.github.graphql",
    needs=lambda permit, params: permit.github(writes=is_mutation(params.query)),
    effects=lambda params: is_mutation(params.query),
    waiting=lambda params: "GitHub: GraphQL",
)
async def graphql(params: GraphqlCall, caller: Bridge) -> Json:
    return await caller.github.graphql(params.query, params.variables, params.headers)
