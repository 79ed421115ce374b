"""The fake network and fake agents of a test. Each asks the test's own sandbox for its scripted reply."""

import asyncio
from collections.abc import Mapping
from http.client import responses
from pathlib import Path
from typing import Any

from pydantic import Field

from spwn.agents import scripted
from spwn.agents.protocol import Choice, Request
from spwn.core.errors import SpwnError
from spwn.core.http import Http, Response
from spwn.core.models import InputModel, Model, parse
from spwn.core.waiting import deadline
from spwn.engine.sandbox import Sandbox
from spwn.tester.scratch import GITHUB


class Stubbed(Model):
    status: int = 200
    headers: dict[str, str] = Field(default_factory=dict)
    body: str = ""
    takes_ms: float = 0


class Failure(Model):
    code: str = "agent-error"
    message: str = "the script says so"
    resets_at: int | None = None


class Call(InputModel):
    tool: str
    input: dict[str, Any] = Field(default_factory=dict)


class Reply(Model):
    say: str | None = None
    writes: dict[str, str | None] = Field(default_factory=dict)
    permission: str | None = None
    command: str | None = None
    calls: list[Call] = Field(default_factory=list)
    question: str | None = None
    options: list[str] = Field(default_factory=list)
    takes_ms: float = 0
    tokens: int = 0
    usd: float = 0
    fail: Failure | None = None


class StubbedHttp(Http):
    def __init__(self, test: Sandbox) -> None:
        super().__init__()
        self._test = test

    async def request(
        self, method: str, url: str, headers: Mapping[str, str], body: str | None, timeout: float, **_: object
    ) -> Response:
        asked = {"method": method.upper(), "url": url.removeprefix(GITHUB), "headers": dict(headers), "body": body}
        if (answer := await self._test.ask("request", asked)) is None:
            raise SpwnError("invalid", f"the test has no reply for {method} {asked['url']}")
        stubbed = parse(Stubbed, answer, "the stubbed reply")
        if stubbed.takes_ms:
            async with deadline(timeout, f"{method} {url} was not answered"):
                await asyncio.sleep(stubbed.takes_ms / 1000)
        given = {name.lower(): value for name, value in stubbed.headers.items()}
        return Response(stubbed.status, given, stubbed.body, responses.get(stubbed.status, ""))


def agents_of(test: Sandbox) -> scripted.Script:
    async def play(prompt: scripted.Asked) -> scripted.Step:
        if (answer := await test.ask("turn", prompt.model_dump())) is None:
            raise SpwnError("invalid", "the test has no reply for this prompt")
        reply = parse(Reply, answer, "the scripted reply")
        choices = [Choice(id=label, label=label, kind="choice") for label in reply.options]
        question = Request(kind="question", title=reply.question, options=choices) if reply.question else None
        title = reply.permission or reply.command
        return scripted.Step(
            request=scripted.permission(title, reply.command) if title else question,
            calls=tuple((each.tool, each.input) for each in reply.calls),
            seconds=reply.takes_ms / 1000,
            writes=tuple(scripted.Write(Path(path), text) for path, text in reply.writes.items()),
            messages=(reply.say,) if reply.say else (),
            tokens=reply.tokens,
            usd=reply.usd,
            error=SpwnError.from_json(reply.fail.model_dump(exclude_none=True)) if reply.fail else None,
        )

    return scripted.Script(play, test.ask)
