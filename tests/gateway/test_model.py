"""The agent has only a placeholder, and the real key goes only with requests for inference."""

import json

import httpx
import pytest

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.gateway.access import PLACEHOLDER, ModelAccess
from spwn.gateway.server import inner_url
from tests.api.test_proxies import Authority
from tests.gateway.harness import address_of, read_until, tcp_server
from tests.support.loopback import Loopback, Reply
from tests.support.proxies import Tunnel

KEY = "the-real+key"
INFERENCE = {
    "anthropic": "/v1/messages",
    "openai": "/responses",
    "gemini": "/v1beta/models/gemini-2.5-pro:generateContent",
}


@pytest.fixture
def agent(gate, session, site):
    """Gives the client of an agent whose model is `site`, under /base."""
    site.answer = lambda request: Reply(200, {"ok": True})
    with httpx.Client(trust_env=False, verify=False, timeout=None, headers={"x-api-key": PLACEHOLDER}) as client:

        def speaking(api, url=f"{site.url}/base/"):
            session.model = ModelAccess(api, url, KEY)
            client.base_url = inner_url(gate.port, url)
            return client

        yield speaking


def test_the_key_replaces_the_placeholder_only_where_keys_go(agent, site):
    sent = {"authorization": f"Bearer {PLACEHOLDER}", "x-goog-api-key": PLACEHOLDER, "api-key": PLACEHOLDER}
    headers = {**sent, "x-other": PLACEHOLDER, "host": "other.test", "x-http-method-override": "DELETE"}
    query = {"key": PLACEHOLDER, "other": PLACEHOLDER}
    assert agent("anthropic").post("/v1/messages", headers=headers, params=query, json=[PLACEHOLDER]).json()["ok"]
    [request] = site.requests
    assert {name: value for name, value in request.headers.items() if KEY in value} == {
        **dict.fromkeys(["x-api-key", "x-goog-api-key", "api-key"], KEY),
        "authorization": f"Bearer {KEY}",
    }
    assert request.path == "/base/v1/messages" and request.query == {"key": KEY, "other": PLACEHOLDER}
    assert request.json == [PLACEHOLDER] and request.headers["host"] == address_of(site)
    assert "x-http-method-override" not in request.headers


@pytest.mark.parametrize(
    ("api", "method", "path", "is_charged"),
    [
        *[(api, "POST", path, True) for api, path in INFERENCE.items()],
        ("anthropic", "POST", "/v1/messages/count_tokens?beta=true", False),
        ("anthropic", "GET", "/v1/models", False),
        ("openai", "POST", "/responses/compact", True),
        ("openai", "POST", "/v1/chat/completions", True),
        ("openai", "GET", "/models/gpt-5", False),
        ("gemini", "POST", "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse", True),
        ("gemini", "POST", "/v1beta/models/gemini-2.5-pro:countTokens", False),
        (None, "DELETE", "/anything/at%2Fall", False),
    ],
)
def test_a_request_that_may_have_the_key_is_passed_on(agent, session, site, api, method, path, is_charged):
    assert agent(api).request(method, path, json={"model": "m"}).status_code == 200
    assert [request.headers["x-api-key"] for request in site.requests] == [KEY]
    assert session.admitted == len(session.charges) == is_charged


@pytest.mark.parametrize(
    ("api", "line"),
    [
        ("anthropic", "POST /base/v1/messages/batches"),
        ("anthropic", "POST /base/v1/files"),
        ("anthropic", "GET /base/v1/organizations/api_keys"),
        ("anthropic", "GET /base/v1/messages"),
        ("anthropic", "POST /base/v1/chat/completions"),
        ("anthropic", "POST /v1/messages"),
        ("anthropic", "GET /base/v1/models/../files"),
        ("anthropic", "GET /base/v1/models/a%2F..%2F..%2Ffiles"),
        ("openai", "GET /base/responses/resp_1"),
        ("openai", "DELETE /base/models/mine"),
        ("gemini", "POST /base/v1beta/models/m:batchGenerateContent"),
        ("gemini", "GET /base/v1beta/models/m:generateContent"),
        ("gemini", "POST /base/v1beta/models/m:generateContent?fields=candidates"),
        ("gemini", "GET /base/v1beta/models/m?%24httpMethod=DELETE"),
        *[(None, f"GET /base{rest}") for rest in ("ment", "/../admin", "/%2e%2E/admin", "/%252e%252e/a", "/..;/admin")],
        (None, "TRACE /base"),
    ],
)
def test_any_other_request_is_refused(agent, gate, site, api, line):
    agent(api)
    answer = gate.ask(f"{line} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nx-api-key: {PLACEHOLDER}\r\n\r\n".encode())
    assert answer.startswith(b"HTTP/1.1 403") and site.requests == []


@pytest.mark.parametrize(
    ("sent", "status", "why"),
    [
        ({"json": {"background": True}}, 400, "background"),
        ({"content": b"\x28\xb5\x2f\xfd"}, 400, "not compressed"),
        ({"content": b"[" * 100_000}, 400, "JSON object"),
        ({"json": {"input": [0] * 1_100_000}}, 400, "JSON object"),
        ({"content": bytes(limits.PAYLOAD + 1)}, 413, "32 MB"),
        ({"headers": {"upgrade": "WebSocket", "connection": "upgrade"}}, 426, "WebSocket"),
    ],
)
def test_a_request_that_could_not_be_metered_is_refused(agent, session, site, sent, status, why):
    response = agent("openai").post("/responses", **sent)
    assert response.status_code == status and why in response.json()["error"]["message"]
    assert site.requests == [] and session.admitted == 0


def test_the_memory_of_a_sessions_requests_is_bounded_and_given_back(agent, monkeypatch):
    monkeypatch.setattr("spwn.gateway.model.MOST_HELD", 1000)
    statuses = [agent(None).post("/", content=bytes(size)).status_code for size in (900, 1100, 900)]
    assert statuses == [200, 503, 200]


@pytest.mark.parametrize(
    ("api", "expected"),
    [
        ("anthropic", {"type": "invalid_request_error"}),
        ("openai", {"type": "invalid_request_error", "param": None, "code": None}),
        ("gemini", {"code": 400, "status": "INVALID_ARGUMENT"}),
    ],
)
def test_a_spent_budget_is_a_400_in_the_providers_own_words(agent, session, site, api, expected):
    session.over_budget = SpwnError("budget", "the budget is spent")
    response = agent(api).post(INFERENCE[api], json={"model": "m"})
    assert response.status_code == 400 and site.requests == []
    assert response.json()["error"] == {"message": "spwn: the budget is spent", **expected}


def test_a_session_with_no_model_is_told_so(gate):
    response = httpx.post(f"{gate.url}/v1/messages", trust_env=False, verify=False)
    assert response.status_code == 403 and "no model" in response.json()["error"]["message"]


def test_a_redirect_is_not_followed_and_does_not_show_the_key(agent, session, site):
    site.answer = lambda request: Reply(307, f"moved {KEY}".encode(), {"location": f"{site.url}/?key=the-real%2Bkey"})
    response = agent("anthropic").post("/v1/messages")
    assert (response.status_code, response.text) == (307, f"moved {PLACEHOLDER}")
    assert response.headers["location"] == f"{site.url}/?key={PLACEHOLDER}"
    assert len(site.requests) == 1 and session.charges == []


def test_the_models_certificate_is_checked_through_the_persons_proxy(agent, session, tmp_path):
    authority = Authority(tmp_path)
    with Loopback({"GET /v1/models": Reply(200, b"listed")}, authority.tls) as model, Tunnel(password="pw") as proxy:
        session.variables = {"HTTPS_PROXY": f"http://me:pw@{proxy.address}"}
        refused = agent("anthropic", model.url).post("/v1/messages")
        assert refused.status_code == 502 and "certificate" in refused.text and session.charges == []
        session.variables["SSL_CERT_FILE"] = str(authority.file)
        assert agent("anthropic", model.url).get("/v1/models").text == "listed"
    assert len(model.requests) == 1 and proxy.reached == [address_of(model)] * 2


def test_one_connection_to_the_model_serves_many_requests(agent):
    def count(connection):
        for number in range(9):
            read_until(connection, b"\r\n\r\n")
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n%d" % number)

    with tcp_server(count) as port:
        client = agent("anthropic", f"http://127.0.0.1:{port}")
        assert [client.post("/v1/messages", headers={"connection": "close"}).text for _ in "abc"] == ["0", "1", "2"]


def test_a_streamed_chat_is_asked_for_its_usage(agent, site):
    asked = {"model": "m", "stream": True, "stream_options": {"include_usage": False, "other": 1}}
    agent("openai").post("/chat/completions", json=asked)
    agent("openai").post("/chat/completions", content=b'{"model":  "m"}')
    assert json.loads(site.requests[0].body) == {**asked, "stream_options": {"include_usage": True, "other": 1}}
    assert site.requests[1].body == b'{"model":  "m"}'
    agent("openai").post("/chat/completions", content=b'{"stream": true}\n')
    assert site.requests[2].json == {"stream": True, "stream_options": {"include_usage": True}}


@pytest.mark.parametrize(("url", "key"), [("ftp://model.test", KEY), ("{}/?a b", KEY), ("{}", f"{KEY}\n")])
def test_a_malformed_address_or_key_is_reported_without_the_key(gate, session, site, url, key):
    session.model = ModelAccess(None, url.format(site.url), key)
    answer = gate.ask(f"GET /?key={PLACEHOLDER} HTTP/1.0\r\n\r\n".encode())
    assert answer.startswith(b"HTTP/1.1 400") and b"the model's" in answer and b"the-real" not in answer
