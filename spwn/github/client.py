"""This module makes one run's REST and GraphQL calls, and turns GitHub's responses into values and errors.

Rate limits and caching are shared by all runs, and are in `gateway.py`.
"""

import asyncio
import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs, urlsplit

from spwn.core import limits
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.http import Response, is_read
from spwn.github.account import Server, Token
from spwn.github.gateway import Call, Gateway

_NEXT = re.compile(r'<([^>]+)>;\s*rel="next"')
# A string that is never closed takes the rest of the text, which would otherwise be read again from each quote in it.
_NOT_CODE = re.compile(r'"""(?:\\"""|[^"\\]++|(?!""").)*+(?:""")?|"(?:\\.|[^"\\]++)*+"?|#[^\n\r]*', re.DOTALL)
_MUTATION = re.compile(r"(^|})[\s,\ufeff]*mutation\b")
_MAX_PAGINATED_SIZE = 4 * limits.PAYLOAD


class GitHub:
    def __init__(self, gateway: Gateway, env: Environment, warn: Callable[[str], None]) -> None:
        self.server = Server.of(env)
        self._gateway = gateway
        self._env = env
        self._warn = warn
        self._token: Token | None = None
        self._finding = asyncio.Lock()
        self._warned: set[str] = set()

    async def token(self) -> Token:
        async with self._finding:
            self._token = self._token or await self._gateway.token_for(self._env)
            return self._token

    async def rest(self, method: str, path: str, body: str | None = None) -> Any:
        """Makes one REST call and returns its parsed body. It warns if the body is only the first page of several."""
        method, url = method.upper(), self._full_url(path)
        if method == "GET" and body not in (None, "{}"):
            raise SpwnError("invalid", "GitHub ignores the body of a GET: put its parameters in the path, after a ?")
        response = await self._request(Call(method, url, body, is_read(method)))
        if _next_page(response) and "page" not in _query(url):
            advice = "use spwn.github.paginate for all of them"
            self._warn_once(f"GitHub has more pages for {urlsplit(url).path} than this first one: {advice}")
        return _parsed(response)

    async def paginate(self, path: str) -> list[Any]:
        """Returns the items of every page of a REST listing."""
        url: str | None = self._full_url(
            path if "per_page" in _query(path) else f"{path}{'&' if '?' in path else '?'}per_page=100"
        )
        items: list[Any] = []
        seen: set[str] = set()
        size = 0
        while url and url not in seen:
            seen.add(url)
            response = await self._request(Call("GET", url))
            page = _items(response, path)
            # An ETag covers only the body, so a full last page can be unchanged and yet no longer be the last.
            if response.cached and not _next_page(response) and [str(len(page))] == _query(url).get("per_page"):
                response = await self._request(Call("GET", url, conditional=False))
                page = _items(response, path)
            if (size := size + len(response.text)) > _MAX_PAGINATED_SIZE:
                raise limits.too_large(f"the sum of the pages of {path}", _MAX_PAGINATED_SIZE)
            items += page
            url = (following := _next_page(response)) and self._full_url(following)
        return items

    async def graphql(self, query: str, variables: dict[str, Any]) -> Any:
        """Returns the `data` of a GraphQL request. Its errors are a warning if it has data, and are raised if not."""
        body, only_reads = json.dumps({"query": query, "variables": variables}), not is_mutation(query)
        response = await self._request(Call("POST", self.server.graphql, body, only_reads))
        answer = _parsed(response)
        if not isinstance(answer, dict):
            raise SpwnError("http", f"{self.server.graphql} did not answer with GraphQL", status=response.status)
        errors = answer.get("errors") or []
        said = f"GitHub GraphQL: {'; '.join(str(error.get('message')) for error in errors) or 'no data'}"
        if answer.get("data") is None:
            raise SpwnError("http", said, status=response.status, body=answer)
        if errors:
            self._warn(said)
        return answer["data"]

    def _full_url(self, path: str) -> str:
        """Returns the URL for an API path. It refuses another server's URL, so that the token is never sent there."""
        if path.startswith("/"):
            return self.server.api + path
        if path.startswith(f"{self.server.api}/"):
            return path
        raise SpwnError("invalid", f"a GitHub path starts with / or with {self.server.api}/, unlike '{path}'")

    async def _request(self, call: Call) -> Response:
        token = await self.token()
        unknown = "" if call.is_read else ". It may have been carried out, so it was not sent again"
        try:
            response = await self._gateway.send(token, call, self._env, self._warn_once)
        except SpwnError as error:
            raise SpwnError(error.code, error.message + unknown * (error.code != "invalid"), **error.details) from None
        if response.status == 401:
            self._token = None  # look again next time, so that a long run picks up a replaced token
        if response.status >= 300:
            hint = (
                f". The token came from {token.source}"
                if response.status == 401
                else unknown * (response.status >= 500)
            )
            said = f"GitHub {response.status}: {_error_message(response)}"
            what = f"{call.method} {call.url.removeprefix(self.server.api)}"
            raise SpwnError("http", f"{said} ({what}){hint}", status=response.status, body=_parsed(response))
        return response

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)


def is_mutation(document: str) -> bool:
    """Returns whether a GraphQL document has a mutation, ignoring its strings and comments."""
    return _MUTATION.search(_NOT_CODE.sub(" ", document)) is not None


def _query(url: str) -> dict[str, list[str]]:
    return parse_qs(urlsplit(url).query)


def _next_page(response: Response) -> str | None:
    found = _NEXT.search(response.headers.get("link", ""))
    return found[1] if found else None


def _parsed(response: Response) -> Any:
    """Returns a response's body as JSON if it is JSON, and otherwise as text, or None if it is empty."""
    try:
        return json.loads(response.text)
    except ValueError:
        return response.text or None


def _items(response: Response, path: str) -> list[Any]:
    """Returns the items of one page. Searches and checks wrap their list in an object, beside a `total_count`."""
    body: Any = _parsed(response) or []
    is_wrapped = isinstance(body, dict) and "total_count" in body
    for candidate in body.values() if is_wrapped else [body]:
        if isinstance(candidate, list):
            return candidate
    raise SpwnError("invalid", f"{path} does not give a list: use spwn.github.rest")


def _error_message(response: Response) -> str:
    body = _parsed(response)
    if not isinstance(body, dict):
        return response.text[:200]
    errors = body["errors"] if isinstance(body.get("errors"), list) else []
    details = [error.get("message") or json.dumps(error) if isinstance(error, dict) else error for error in errors]
    return "; ".join(map(str, [body.get("message", ""), *details]))
