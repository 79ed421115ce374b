"""This module makes one run's REST and GraphQL calls, and turns GitHub's responses into values and errors.

Rate limits and caching are shared by all runs, and are in `transport.py`.
"""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.http import Response, is_read
from spwn.github.account import Server, Token, token_in_secrets
from spwn.github.graphql import has_failed, is_mutation
from spwn.github.responses import body_of, error_message, errors_in, is_binary, next_page, query_of
from spwn.github.transport import Call, GitHubTransport

_COMPUTING_SECONDS = (1, 2, 4, 8, 15)


class GitHub:
    def __init__(self, transport: GitHubTransport, env: Environment, warn: Callable[[str], None]) -> None:
        self.server = Server.of(env)
        self._transport = transport
        self._env = env
        self._warn = warn
        self._token: Token | None = None
        self._finding = asyncio.Lock()
        self._warned: set[str] = set()

    async def token(self) -> Token:
        async with self._finding:
            self._token = token_in_secrets(self._env) or self._token or await self._transport.token_for(self._env)
            return self._token

    async def rest(
        self, method: str, path: str, body: str | None = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        """Makes one REST call and returns its parsed body. It warns if the body is only a part of what there is."""
        method, url = method.upper(), self.url_of(path)
        if method == "GET" and body not in (None, "{}"):
            advice = "put its parameters in the path, after a ?, and its headers in a fourth argument"
            raise SpwnError("invalid", f"GitHub ignores the body of a GET: {advice}")
        response = await self.request(Call(method, url, headers or {}, body, is_read(method)))
        value, shown = body_of(response), urlsplit(url).path
        if is_binary(response):
            why = f"GitHub's answer to {method} {shown} is not text: download it with a command, such as `gh api`"
            raise SpwnError("invalid", why, status=response.status)
        if not response.is_text:
            self.warn_once(f"GitHub's answer for {shown} has bytes that are not UTF-8, which were replaced")
        if next_page(response) and "page" not in query_of(url):
            advice = "use spwn.github.paginate for all of them"
            self.warn_once(f"GitHub has more pages for {shown} than this first one: {advice}")
        for flag in ("incomplete_results", "truncated"):
            if isinstance(value, dict) and value.get(flag) is True:
                self.warn_once(f"GitHub gave only a part of {shown}, as its `{flag}` says")
        return value

    async def graphql(self, query: str, variables: dict[str, Any], headers: Mapping[str, str]) -> Any:
        """Returns the `data` of a GraphQL request. Its errors are raised if it has failed, and are a warning if not."""
        body, only_reads = json.dumps({"query": query, "variables": variables}), not is_mutation(query)
        response = await self.request(Call("POST", self.server.graphql, headers, body, only_reads))
        answer = body_of(response)
        if not isinstance(answer, dict):
            raise SpwnError("http", f"{self.server.graphql} did not answer with GraphQL", status=response.status)
        messages = dict.fromkeys(str(error["message"]) for error in errors_in(answer))
        said = f"GitHub GraphQL: {'; '.join(messages) or 'no data'}"
        if has_failed(answer, is_read=only_reads):
            raise SpwnError("http", said, status=response.status, body=answer)
        if messages:
            self._warn(said)
        return answer["data"]

    def url_of(self, path: str) -> str:
        """Returns the URL for an API path. It refuses another server's URL, so that the token is never sent there."""
        if path.startswith("/"):
            return self.server.api + path
        if path.startswith(f"{self.server.api}/"):
            return path
        raise SpwnError("invalid", f"a GitHub path starts with / or with {self.server.api}/, unlike '{path}'")

    async def request(self, call: Call) -> Response:
        """Returns a successful response. To a GET, 202 means that GitHub is still working the answer out."""
        pauses = list(_COMPUTING_SECONDS)
        while (response := await self._request_once(call)).status == 202 and call.method == "GET":
            if not pauses:
                why = f"GitHub is still computing {urlsplit(call.url).path} after {sum(_COMPUTING_SECONDS)} s"
                raise SpwnError("http", f"{why}: ask again later", status=202)
            await asyncio.sleep(pauses.pop(0))
        return response

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)

    async def _request_once(self, call: Call) -> Response:
        token = await self.token()
        unknown = "" if call.is_read else ". It may have been carried out, so it was not sent again"
        try:
            response = await self._transport.send(token, call, self._env, self.warn_once)
        except SpwnError as error:
            raise SpwnError(error.code, error.message + unknown * (error.code != "invalid"), **error.details) from None
        if response.status < 300:
            return response
        hint = unknown if response.status >= 500 else ""
        if response.status == 401:
            self._token = None  # look again next time, so that a long run picks up a replaced token
            hint = f". The token came from {token.source}"
        elif response.status == 403 and (needed := response.headers.get("x-accepted-github-permissions")):
            hint = f". It takes a token with {needed}"
        said = f"GitHub {response.status}: {error_message(response)}"
        what = f"{call.method} {call.url.removeprefix(self.server.api)}"
        raise SpwnError("http", f"{said} ({what}){hint}", status=response.status, body=body_of(response))
