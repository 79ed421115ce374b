"""`spwn.fetch`."""

import gzip
import itertools
import sys
import zlib
from pathlib import Path

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.project import wait_until

pytestmark = pytest.mark.shared_server


def test_fetch_resolves_for_any_status(spwn):
    routes = {
        "POST /tea": Reply(418, {"é": 1}, {"X-Kind": "pot", "Set-Cookie": "a=b"}),
        "GET /old": Reply(302, headers={"location": "/new"}),
        "GET /new": Reply(200, b"here"),
    }
    with Loopback(routes) as server:
        result = spwn.result(f"""
            const tea = await spwn.fetch(new URL("{server.url}/tea"), {{ method: "post", json: {{ a: null }}, headers: {{ "X-N": 1 }} }});
            const moved = await spwn.fetch("{server.url}/old");
            return [tea.status, tea.ok, tea.headers["x-kind"], await tea.json(), moved.ok, await moved.text()];
        """, env={"GITHUB_TOKEN": "ghp_not_for_this_server"})  # fmt: skip
    assert result == [418, False, "pot", {"é": 1}, True, "here"]
    first, second, _ = server.requests
    assert (first.json, first.headers["content-type"], first.headers["x-n"]) == ({"a": None}, "application/json", "1")
    assert not {"cookie", "authorization"} & second.headers.keys()


def test_one_runs_hanging_requests_do_not_hold_up_anothers(spwn):
    with Loopback({"GET /quick": Reply(200, b"<html>")}) as server:
        server.routes["GET /hang"] = lambda _: server.closing.wait() and Reply()
        spwn.start(f"await Promise.all(Array.from({{ length: 200 }}, () => spwn.fetch('{server.url}/hang')))", name="a")
        wait_until(lambda: len(server.requests) == 100)
        error = spwn.result(f"return failure(async () => (await spwn.fetch('{server.url}/quick')).json())")
    assert (error["code"], error["status"]) == ("http", 200) and "is not JSON" in error["message"]


def test_fetch_fails_with_a_code(spwn):
    routes = {
        "GET /endless": lambda _: Reply(200, itertools.repeat(b"x" * 65536)),
        "GET /circle": Reply(302, headers={"location": "/circle"}),
        "GET /hang-up": Reply(None),
    }
    with Loopback(routes) as server:
        routes["GET /slow"] = lambda _: server.closing.wait() and Reply()
        codes = spwn.result(f"""
            const code = async (path, timeoutMs) => (await failure(() => spwn.fetch("{server.url}" + path, {{ timeoutMs }}))).code;
            return Promise.all([code("/endless"), code("/circle"), code("/hang-up"), code("/slow", 100)]);
        """)
    assert codes == ["too-large", "http", "http", "timeout"]


@pytest.fixture
def site():
    with Loopback({"GET /": Reply(200, {"items": [1]})}) as server:
        yield server


def test_text_and_json_are_promises_and_a_status_has_its_words(spwn, site):
    assert spwn.result(f"""
        const found = await spwn.fetch("{site.url}"), missing = await spwn.fetch("{site.url}/missing");
        const later = found.json();
        await spwn.sleep(1);
        return [
            await found.json().then(({{ items }}) => items), await Promise.all([later, found.text().finally(() => {{}})]),
            await spwn.step("in a step", () => found.json()), later instanceof Promise, found.statusText, missing.statusText,
        ];
    """) == [[1], [{"items": [1]}, '{"items": [1]}'], {"items": [1]}, True, "OK", "Not Found"]
    assert not any("await" in line for line in spwn.log())


def test_a_step_is_still_a_step_after_it_has_awaited_a_body(spwn, site):
    body = f"""
        const read = () => spwn.fetch("{site.url}").then((r) => r.json());
        const r = await spwn.fetch("{site.url}");
        const inStep = spwn.step("a", async () => (await r.json(), await read(), (await spwn.sh("true")).ok));
        await r.text();
        return [(await failure(() => spwn.sh("true"))).code, await inStep];
    """
    assert spwn.result(body, meta={"events": {}}) == ["needs-step", True]
    assert not any("await" in line for line in spwn.log())


def test_a_body_that_is_used_without_await_says_to_add_it(spwn, site):
    uses = [
        *("r.json().items", "r.json()[0]", "r.json()?.items", "r.text().length", "r.text().trim()", "r.json().n = 1"),
        *("`${r.text()}`", "'' + r.text()", "Number(r.text())", "r.text().toString()", "JSON.parse(r.text())"),
        *("[...r.json()]", "({ ...r.json() })", "Object.entries(r.json())", "'items' in r.json()"),
        *("{ const { items } = r.json(); }", "{ for (const key in r.json()); }", "JSON.stringify({ a: r.json() })"),
        *("spwn.state.set('a', r.json())", "spwn.fs.write('a', r.text())", "spwn.quote(r.text())"),
    ]
    attempts = ", ".join(f"await failure(() => {use})" for use in uses)
    errors = spwn.result(f"const r = await spwn.fetch('{site.url}'); return [{attempts}];")
    assert [use for use, error in zip(uses, errors, strict=True) if "add await" not in error.get("message", "")] == []

    spwn.main(f"const r = await spwn.fetch('{site.url}'); spwn.log(r.text(), [r.json()]); return {{ a: r.json() }};")
    assert "add await" in spwn.json("run", "w", code=1)["error"]
    assert any(line.startswith("[a Promise: is an await missing?]") and "add await" in line for line in spwn.log())


def test_a_body_that_is_only_compared_is_a_warning_with_its_line(spwn, site):
    spwn.result(f"const r = await spwn.fetch('{site.url}');\nif (r.text() === 'ok') return;\nawait spwn.sleep(1);")
    (warning,) = spwn.log()
    assert "add await" in warning and "w.js:7" in warning


TEXT = "é, and more than one piece of it. " * 40_000


def test_a_compressed_body_is_read_or_refused_and_never_garbled(spwn, site):
    plain, zipped = TEXT.encode(), gzip.compress(TEXT.encode())
    cases = [
        ("gzip", zipped, True),
        ("GZIP", [zipped[:1], zipped[1:-3], zipped[-3:], bytes(4)], True),
        ("gzip", gzip.compress(plain[:1001]) + gzip.compress(plain[1001:]), True),
        ("deflate", zlib.compress(plain), True),
        ("deflate", zlib.compress(plain, wbits=-15), True),
        ("deflate, identity, gzip", gzip.compress(zlib.compress(plain)), True),
        ("utf-8", plain, True),
        ("gzip", zipped[:-100], "http"),
        ("gzip", plain, "http"),
        ("br", plain, "http"),
        ("gzip," * 6, zipped, "http"),
    ]
    for number, (encoding, body, _) in enumerate(cases):
        chunks = iter(body) if isinstance(body, list) else body
        site.routes[f"GET /{number}"] = Reply(200, chunks, {"content-encoding": encoding})
    site.routes["HEAD /"] = Reply(200, b"", {"content-encoding": "br, gzip"})
    assert spwn.result(f"""
        await spwn.fetch("{site.url}", {{ method: "HEAD" }});
        const isRight = ({{ body }}) => body === "é, and more than one piece of it. ".repeat(40000);
        return spwn.map(Array({len(cases)}).keys(), (n) => spwn.fetch("{site.url}/" + n).then(isRight, (error) => error.code));
    """) == [outcome for *_, outcome in cases]


def peak_mb(process):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) >> 10


@pytest.mark.own_server
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak of memory from /proc")
@pytest.mark.parametrize("encoding", ["gzip", "gzip, gzip", "deflate, gzip, gzip"])
def test_a_small_body_that_inflates_past_the_limit_is_refused_at_the_limit(spwn, site, encoding):
    first, *others = encoding.split(", ")
    packer = zlib.compressobj(wbits=31 if first == "gzip" else 15)
    body = b"".join(packer.compress(bytes(1 << 20)) for _ in range(200)) + packer.flush()
    for _ in others:
        body = gzip.compress(body)
    site.routes["GET /large"] = Reply(200, body, {"content-encoding": encoding})
    spwn.result(f"await spwn.fetch('{site.url}')")
    before = peak_mb(spwn.server())
    assert spwn.result(f"return failure(() => spwn.fetch('{site.url}/large'))")["code"] == "too-large"
    assert peak_mb(spwn.server()) - before < 48
