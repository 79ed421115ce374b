"""The web's classes and the global `fetch` give Node's answer, or throw."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.loopback import Loopback, Reply

pytestmark = pytest.mark.shared_server

CASES = Path(__file__).with_name("web_cases.txt").read_text("utf-8").splitlines()
"""Each line is an expression, or the body of an async function in braces."""


def echo(request):
    return Reply(body={"method": request.method, "type": request.headers.get("content-type"), "body": [*request.body]})


@pytest.fixture
def server():
    headers = {"set-cookie": "a=1", "Set-Cookie": "b=2", "x-two": "1", "X-Two": "é"}
    headers["content-type"] = "text/plain; charset=latin1"
    with Loopback() as server:
        server.routes = {
            **{
                f"{method} /bytes": Reply(body=b"\xef\xbb\xbf\x00\xff\xc3\xa9", headers=headers)
                for method in ("GET", "HEAD")
            },
            **{f"{method} /echo": echo for method in ("GET", "POST", "PUT")},
            **{
                f"{method} /moved": lambda request: Reply(int(*request.query), headers={"location": "/echo"})
                for method in ("POST", "PUT")
            },
            "GET /away": Reply(302, headers={"location": server.url.replace("127.0.0.1", "localhost")}),
            "GET /hang-up": Reply(None),
            "GET /never": lambda _: server.closing.wait() and Reply(None),
        }
        yield server


def test_the_webs_classes_and_fetch_agree_with_node(spwn, server):
    body = f"""
        const SERVER = "{server.url}", answers = [];
        for (const run of [{",".join(f"async () => {case}" for case in CASES)}]) answers.push(await run().then((value) => [value], (e) => e.name));
        return JSON.parse(JSON.stringify(answers));
    """
    program = f"console.log(JSON.stringify(await (async () => {{ {body} }})())); process.exit();"
    theirs = subprocess.check_output([shutil.which("node"), "--input-type=module"], input=program.encode(), env={})
    compared = zip(CASES, spwn.result(body), json.loads(theirs), strict=True)
    assert not "\n".join(f"{case}: {ours} and not {node}" for case, ours, node in compared if ours != node)


def test_what_needs_streams_or_other_algorithms_throws(spwn):
    refusals = spwn.result("""return Promise.all([
        () => new Response("a").body,
        () => new Blob().stream(),
        () => new Response((async function* () {})()),
        () => crypto.subtle.generateKey({ name: "AES-GCM", length: 256 }, true, ["encrypt"]),
    ].map(failure));""")
    assert ["stream" in each["message"] for each in refusals] == [True, True, True, False]
    assert "AES-GCM is not supported" in refusals[-1]["message"]


def test_fetch_is_held_to_the_permissions_and_the_rule_on_steps(spwn, server):
    meta = {"events": {}, "permissions": {"fetch": [server.url.removeprefix("http://")]}}
    elsewhere, redirected, outside, inside = spwn.result(
        f"""
        const post = async () => (await fetch("{server.url}/echo", {{ method: "POST" }})).status;
        return [
          await failure(() => fetch("{server.url.replace("127.0.0.1", "localhost")}/echo")),
          await failure(() => fetch("{server.url}/away")),
          await failure(post),
          await spwn.step("post", post),
        ];
        """,
        meta=meta,
    )
    assert (elsewhere["code"], redirected["code"], inside) == ("denied", "denied", 200)
    assert "spwn.step" in outside["message"]
    assert [(request.method, request.path) for request in server.requests] == [("GET", "/away"), ("POST", "/echo")]


def test_spwn_fetch_takes_headers_and_keeps_its_own_response(spwn, server):
    got = spwn.result(f"""
        const {{ headers, body }} = await spwn.fetch("{server.url}/echo", {{ headers: new Headers({{ "Content-Type": "a/b" }}) }});
        return [headers["content-type"], JSON.parse(body).type];
    """)
    assert got == ["application/json", "a/b"]
