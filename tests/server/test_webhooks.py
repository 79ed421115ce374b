"""Any service can send a workflow events, with that workflow's own secret."""

import datetime
import hmac
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
from standardwebhooks import Webhook

from tests.support.project import wait_until

WORKFLOW = """
    export const meta = { events: { got: {} }, starts: ["got"] };
    export const webhook = ({ event, payload }) =>
      event === "ping" ? null : { id: `run-${payload?.run ?? 0}`, event: "got", data: [event, payload] };
    export default async (spwn) => (await spwn.wait("first")).data;
"""


def taken_port():
    return socket.create_server(("127.0.0.1", 0))


def free_port():
    with taken_port() as listener:
        return listener.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def signed(secret, delivery, body, seconds_ago=0):
    at = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=seconds_ago)
    signature = Webhook(secret).sign(delivery, at, body)
    return {"webhook-id": delivery, "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": signature}


def test_a_delivery_needs_its_own_workflows_secret_and_has_one_effect(spwn):
    spwn.workflow("café.js", WORKFLOW), spwn.main("", name="plain")
    spwn.configure(**{"webhooks.port": (port := free_port())})
    assert "spwn allow" in spwn("webhook", "café").stderr
    spwn("allow")
    path, secret = spwn.json("webhook", "café.js").values()
    plain = spwn("webhook", "plain", "--json")
    assert "until it exports a function `webhook`" in plain.stderr
    assert "did you mean 'plain'?" in spwn("webhook", "plan", code=2).stderr
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)

    def post(headers, body, to=path):
        return client.post(to, content=body, headers=headers)

    body, bearer = '{"type": "paid", "run": 1}', {"authorization": f"Bearer {secret}"}
    others = json.loads(plain.stdout)["secret"]
    for headers in (
        {},
        {"authorization": f"Bearer {others}"},
        signed(others, "a", body),
        signed(secret, "a", body + " "),
        {**signed(secret, "a", body), "webhook-id": "b"},
        signed(secret, "a", body, seconds_ago=400),
        signed(secret, "a", body, seconds_ago=-400),
    ):
        assert post(headers, body).status_code == 403
    assert post(bearer, body, "/webhooks/nowhere/caf%C3%A9").json() == post({}, body).json()
    assert [client.get(each, headers=bearer).status_code for each in ("/", "/api/runs", path)] == [404, 404, 405]
    assert [post(bearer, each).status_code for each in ("{", b"\xff", "[NaN]", "[" * 9999)] == [400, 400, 400, 413]
    assert spwn.json("runs") == []

    headers = signed(secret, "msg/1", body)
    headers["webhook-signature"] = f"v1,b2xk v1a,b3RoZXI= {headers['webhook-signature']}"
    assert post(headers, body).json()["outcome"] == "accepted"
    assert post(headers, body).json()["outcome"] == "duplicate"
    with ThreadPoolExecutor() as pool:  # each of which the workflow maps to another run
        answers = pool.map(lambda run: post({**bearer, "webhook-id": "same"}, f'{{"run": {run}}}'), (20, 21, 22))
    assert sorted(each.json()["outcome"] for each in answers) == ["accepted", "duplicate", "duplicate"]

    form = {**bearer, "content-type": "application/x-www-form-urlencoded"}
    digest = hmac.digest(secret.encode(), b'{"run": 5}', "sha256").hex()
    post(form, '\ufeff{"run": 3, "a": "b=c"}'), post(form, "run=4&to=a+b"), post(bearer, "")
    post({"x-hub-signature-256": f"sha256={digest}", "x-github-event": "push"}, '{"run": 5}')
    assert post(bearer, '{"type": "ping"}').json()["outcome"] == "ignored"
    runs = wait_until(lambda: all(each["final"] for each in spwn.json("runs")) and spwn.json("runs"))
    assert [run["result"] for run in runs if not run["id"].startswith("run-2")] == [
        ["push", {"run": 5}],
        ["", None],
        ["", {"run": "4", "to": "a b"}],
        ["", {"run": 3, "a": "b=c"}],
        ["paid", {"type": "paid", "run": 1}],
    ]
    assert len(runs) == 6 and not any(secret.encode() in each.read_bytes() for each in spwn.home.glob("spwn.db*"))

    spwn.kill_server()
    spwn("runs")
    (spwn.home / "config.toml").write_text("A slip")
    assert post(headers, body).json()["outcome"] == "duplicate"
    spwn.configure(**{"webhooks.port": port}), spwn("disallow")
    assert "not allowed" in post(bearer, body).text


def test_the_port_follows_the_settings_and_the_inbox_is_told_while_it_is_taken(spwn, served):
    spwn.workflow("w.js", WORKFLOW), spwn("allow")
    path, secret = spwn.json("webhook", "w").values()
    assert served.request("POST", path, {}, Authorization=f"Bearer {secret}", Host="tunnel.example")[1]["ok"]

    with taken_port() as other_program:
        spwn.configure(**{"webhooks.port": (first := other_program.getsockname()[1])})
        (item,) = wait_until(lambda: spwn.json("inbox"))
        assert f"cannot listen on port {first}: Address already in use" in item["text"]
        assert served.request("GET", "/api/projects")[1][0]["inbox"] == 1
    wait_until(lambda: spwn.json("inbox") == [] and is_open(first))

    spwn.configure(**{"webhooks.port": (second := free_port())})
    assert f"http://127.0.0.1:{second}{path}" in spwn("webhook", "w").stdout
    wait_until(lambda: is_open(second) and not is_open(first))
