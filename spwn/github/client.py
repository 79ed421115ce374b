"""REST and GraphQL calls for one run."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from spwn.errors import SpwnError
from spwn.github.account import Server, Token
from spwn.http import Http, Response

_SECONDS = 60


class GitHub:
    def __init__(
        self, http: Http, server: Server, find_token: Callable[[], Awaitable[Token]], warn: Callable[[str], None]
    ) -> None:
        self._http = http
        self._server = server
        self._find_token = find_token
        self._warn = warn
        self._token: Token | None = None
        self._finding = asyncio.Lock()

    async def rest(self, method: str, path: str, body: str | None = None) -> Any:
        return _parsed(await self._request(method.upper(), self._address(path), body))

    async def graphql(self, query: str, variables: dict[str, Any]) -> Any:
        response = await self._request(
            "POST", self._server.graphql, json.dumps({"query": query, "variables": variables})
        )
        answer = _parsed(response)
        if not isinstance(answer, dict):
            raise SpwnError("http", f"{self._server.graphql} did not answer with GraphQL", status=response.status)
        errors = answer.get("errors") or []
        said = f"GitHub GraphQL: {'; '.join(str(error.get('message')) for error in errors) or 'no data'}"
        if answer.get("data") is None:
            raise SpwnError("http", said, status=response.status, errors=errors)
        if errors:
            self._warn(said)
        return answer["data"]

    def _address(self, path: str) -> str:
        """The token goes to the configured server and nowhere else."""
        if path.startswith("/"):
            return self._server.api + path
        if path.startswith(f"{self._server.api}/"):
            return path
        raise SpwnError("invalid", f"a GitHub path starts with / or with {self._server.api}/, unlike '{path}'")

    async def _request(self, method: str, url: str, body: str | None) -> Response:
        async with self._finding:
            token = self._token = self._token or await self._find_token()
        headers = {"authorization": f"Bearer {token.value}", "accept": "application/vnd.github+json"}
        if body is not None:
            headers["content-type"] = "application/json"
        response = await self._http.request(method, url, headers, body, _SECONDS)
        if response.status == 401:
            self._token = None  # so that a run of weeks picks up a token that has been replaced
        if response.status >= 300:
            raise _refusal(method, url.removeprefix(self._server.api), response, token)
        return response


def _parsed(response: Response) -> Any:
    try:
        return json.loads(response.text)
    except ValueError:
        return response.text or None


def _refusal(method: str, path: str, response: Response, token: Token) -> SpwnError:
    body = _parsed(response)
    said = str(body.get("message", "")) if isinstance(body, dict) else response.text[:200]
    if isinstance(body, dict) and isinstance(errors := body.get("errors"), list):
        said += "".join(f"; {error.get('message', error) if isinstance(error, dict) else error}" for error in errors)
    if response.status == 401:
        said += f"; the token came from {token.source}"
    message = f"GitHub {response.status}: {said} ({method} {path})"
    return SpwnError("http", message, status=response.status, body=body)
