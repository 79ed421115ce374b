"""Each request for inference is charged once, by the provider's figures or else by an estimate."""

import asyncio
import gzip
import json
import threading
from typing import NamedTuple

import httpx
import pytest

from spwn.gateway.access import ModelAccess
from spwn.gateway.prices import cached_token_usd
from tests.gateway.harness import read_until
from tests.support.loopback import Reply
from tests.support.project import wait_until

TEXT = "word" * 100


class Case(NamedTuple):
    """In each, 1,000 tokens are read afresh and 10,000 from the cache, and 200 are written."""

    api: str
    path: str
    model: str
    events: list
    """The second is the text, and no figure for the output has come by then."""
    whole: dict
    usd: float
    tokens: int = 11_200


def anthropic(model="claude-sonnet-4-5", usd=(1000 * 3 + 10_000 * 0.3 + 300 * 3.75 + 200 * 6 + 200 * 15) / 1e6):
    usage = {"input_tokens": 1000, "cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 500}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 200}
    events = [
        {"type": "message_start", "message": {"model": model, "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": TEXT}},
        {"type": "message_delta", "usage": {"input_tokens": 0, "cache_read_input_tokens": None, "output_tokens": 200}},
        {"type": "message_stop"},
    ]
    whole = {"model": model, "usage": {**usage, "output_tokens": 200}}
    return Case("anthropic", "/v1/messages", model, events, whole, usd, 11_700)


def responses(tier="default", usd=(1000 * 2 + 10_000 * 0.5 + 200 * 8) / 1e6):
    usage = {"input_tokens": 11_000, "input_tokens_details": {"cached_tokens": 10_000}, "output_tokens": 200}
    whole = {"model": "gpt-4.1", "service_tier": tier, "error": None, "usage": usage}
    events = [
        {"type": "response.created", "response": {**whole, "usage": None}},
        {"type": "response.output_text.delta", "delta": TEXT},
        {"type": "response.completed", "response": whole},
    ]
    return Case("openai", "/v1/responses", "gpt-4.1", events, whole, usd)


def chat():
    usage = {"prompt_tokens": 11_000, "prompt_tokens_details": {"cached_tokens": 10_000}, "completion_tokens": 200}
    whole = {"model": "gpt-4.1", "choices": [], "usage": usage}
    choices = [{"delta": {"role": "assistant"}}, {"delta": {"content": TEXT}}, {"delta": {}, "finish_reason": "stop"}]
    events = [*({"choices": [each], "usage": None} for each in choices), whole, "[DONE]"]
    return Case("openai", "/v1/chat/completions", "gpt-4.1", events, whole, responses().usd)


def gemini():
    usage = {"promptTokenCount": 11_000, "cachedContentTokenCount": 10_000}
    whole = {"usageMetadata": {**usage, "candidatesTokenCount": 150, "thoughtsTokenCount": 50}}
    events = [
        {"usageMetadata": usage},
        {"candidates": [{"content": {"role": "model", "parts": [{"text": TEXT}]}}]},
        {"candidates": [{"finishReason": "STOP"}]},
        whole,
    ]
    path = "/v1beta/models/gemini-2.5-flash:streamGenerateContent"
    return Case("gemini", path, "gemini-2.5-flash", events, whole, (1000 * 0.3 + 10_000 * 0.03 + 200 * 2.5) / 1e6)


each_format = pytest.mark.parametrize("case", [anthropic(), responses(), chat(), gemini()], ids=lambda case: case.path)


def sse(events):
    return "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\r\n\r\n" for each in events).encode()


def body_for(case, stream=True):
    return json.dumps({"model": case.model, "stream": stream, "input": "four" * 5000}).encode()


@pytest.fixture
def send(gate, session, site):
    """Sends a request that `reply` answers, and gives the connection on which that comes."""

    def sending(case, reply, stream=True):
        session.model = ModelAccess(case.api, site.url, "key")
        site.answer = reply if callable(reply) else lambda request: reply
        connection, body = gate.connect(), body_for(case, stream)
        connection.sendall(f"POST {case.path} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        return connection

    return sending


@pytest.fixture
def post(gate, session, site):
    def posting(case, reply, stream=True):
        session.model, site.answer = ModelAccess(case.api, site.url, "key"), lambda request: reply
        return httpx.post(
            gate.url + case.path, content=body_for(case, stream), trust_env=False, verify=False, timeout=None
        )

    return posting


def exactly(case):
    return [(case.model, case.tokens, pytest.approx(case.usd), True)]


@each_format
@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_passes_unchanged_and_is_charged_by_its_figures(post, session, case, is_compressed, stream):
    body = sse(case.events) if stream else json.dumps(case.whole).encode()
    sent = gzip.compress(body) if is_compressed else body
    headers = {"content-type": "text/event-stream" if stream else "application/json"}
    headers |= {"content-encoding": "gzip"} if is_compressed else {}
    reply = Reply(200, (sent[at : at + 7] for at in range(0, len(sent), 7)), headers)
    assert post(case, reply, stream).content == body
    assert session.charges == exactly(case)


@each_format
def test_text_comes_at_once_and_the_end_only_after_the_charge(send, session, case):
    has_read = threading.Event()

    def events():
        yield sse(case.events[:2])
        has_read.wait()
        yield from (sse([each]) for each in case.events[2:])

    with send(case, Reply(200, events())) as agent:
        read_until(agent, sse(case.events[:2]))
        assert session.charges == []
        has_read.set()
        assert agent.recv(1) and session.charges == exactly(case)


@each_format
@pytest.mark.parametrize("cut_by", ["agent", "provider", "spwn"])
def test_a_stream_that_is_cut_off_is_charged_for_what_is_known(send, gate, session, site, case, cut_by):
    def events():
        yield sse(case.events[:2])
        if cut_by != "provider":
            site.closing.wait()

    with send(case, Reply(200, events(), {"content-length": 10**6})) as agent:
        read_until(agent, sse(case.events[:2]))
        if cut_by == "spwn":
            gate.run(gate.listening.close())
            assert session.charges
    wait_until(lambda: session.charges)
    gate.run(gate.listening.close())
    [charge] = session.charges
    read = len(site.requests[0].body) // 4 if case.api == "openai" else case.tokens - 200
    assert charge.tokens == read + len(TEXT) // 4 and charge.usd > 0 and charge.model == case.model


def test_hanging_up_before_a_stream_starts_is_charged_for_the_request(send, session, site):
    with send(anthropic(), lambda request: site.closing.wait() and Reply(None)):
        wait_until(lambda: site.requests)
    wait_until(lambda: session.charges)
    tokens = len(body_for(anthropic())) // 4
    assert session.charges == [("claude-sonnet-4-5", tokens, pytest.approx(tokens * 3e-6), True)]


def test_hanging_up_on_an_answer_that_is_not_streamed_is_charged_in_full(send, session, site):
    case, has_gone = anthropic(), threading.Event()
    with send(case, lambda request: has_gone.wait() and Reply(200, case.whole), stream=False):
        wait_until(lambda: site.requests)
    has_gone.set()
    wait_until(lambda: session.charges)
    assert session.charges == exactly(case)


def test_a_request_that_the_provider_turns_down_is_not_charged(post, session):
    busy = post(responses(), Reply(429, {"error": "busy"}, {"retry-after": "3"}))
    assert (busy.status_code, busy.headers["retry-after"], busy.json()) == (429, "3", {"error": "busy"})
    post(responses(), Reply(200, sse([{"type": "response.failed", "response": {"error": {"code": "busy"}}}])))
    assert session.admitted == 2 and session.charges == []


@pytest.mark.parametrize("usage", [None, "much", {"input_tokens": -1, "output_tokens": "2"}])
def test_an_answer_with_no_usable_figures_is_estimated(post, session, usage):
    case = responses()
    post(case, Reply(200, {"output": [{"text": TEXT}], "usage": usage}), stream=False)
    [charge] = session.charges
    assert charge.tokens == pytest.approx((len(body_for(case)) + len(TEXT)) / 4, abs=3)


def test_a_dearer_tier_costs_more(post, session):
    post(responses(), Reply(200, sse(responses("priority").events)))
    assert session.charges[0].usd > responses().usd * 1.5


def test_an_unknown_model_costs_what_the_most_expensive_of_anthropics_does(post, session):
    for model in ("home-made", "claude-opus-4-1", "anthropic/claude-opus-4-1"):
        post(anthropic(model), Reply(200, sse(anthropic(model).events)))
    unknown, dear, prefixed = session.charges
    assert (unknown.model, unknown.has_known_price) == ("home-made", False) and unknown.usd >= dear.usd > 0
    assert prefixed[1:] == dear[1:] and dear.has_known_price


def test_a_cached_token_is_priced_by_id_or_alias():
    def usd(model):
        return asyncio.run(cached_token_usd(model))

    assert usd("claude-sonnet-4-5-20250929[1m]") == pytest.approx(0.3e-6)
    assert usd("gpt-4.1[high]") == pytest.approx(0.5e-6)
    assert 0 < usd("haiku") < usd("Opus[1m]") == usd("default") == usd(None) < usd("home-made")
