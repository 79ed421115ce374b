"""`spwn.github`."""

from typing import Any

from pydantic import Field

from spwn.host.calls import host_call
from spwn.host.context import Context
from spwn.models import Written


class Rest(Written):
    method: str
    path: str
    body: str | None = Field(None, alias="json")


class Document(Written):
    query: str
    variables: dict[str, Any] = Field(default_factory=dict)


@host_call("spwn.github.rest", waiting=lambda given: f"GitHub: {given.method} {given.path}")
async def rest(context: Context, given: Rest) -> object:
    return await context.github.rest(given.method, given.path, given.body)


@host_call("spwn.github.graphql", waiting=lambda given: "GitHub: GraphQL")
async def graphql(context: Context, given: Document) -> object:
    return await context.github.graphql(given.query, given.variables)
