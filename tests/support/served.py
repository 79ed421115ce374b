"""`spwn serve`, as a program and as a browser meet it."""

import hashlib
import hmac
import http.client
import json
import os
import shutil
import signal
import subprocess
from urllib.parse import urlencode, urlsplit

import pytest

from tests.support.project import ROOT


class Served:
    def __init__(self, spwn):
        self.process = spwn.popen("serve", "--json")
        self.about = json.loads(self.process.stdout.readline())
        self.link = f"{self.about['url']}/?token={self.about['token']}"

    def close(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def request(self, method, path, body=None, **headers):
        sent = {"Authorization": f"Bearer {self.about['token']}", "Content-Type": "application/json", **headers}
        connection = http.client.HTTPConnection(urlsplit(self.about["url"]).netloc)
        encoded = body if isinstance(body, bytes | None) else json.dumps(body)
        connection.request(
            method, path, encoded, {name.replace("_", "-"): value for name, value in sent.items() if value}
        )
        response = connection.getresponse()
        text, self.headers = response.read(), response.headers
        return response.status, json.loads(text) if text[:1] in b"{[" else text

    def deliver(self, workflow, delivery, payload, *, secret=None, as_form=False):
        body = (urlencode({"payload": json.dumps(payload)}) if as_form else json.dumps(payload)).encode()
        signature = hmac.new((secret or self.about["webhook"]["secret"]).encode(), body, hashlib.sha256).hexdigest()
        headers = {
            "X_Hub_Signature_256": f"sha256={signature}",
            "X_GitHub_Delivery": delivery,
            "X_GitHub_Event": "pull_request",
        }
        if as_form:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        return self.request(
            "POST", f"/webhooks/github/{workflow}", body, Authorization=None, Host="tunnel.example", **headers
        )


def launch_chromium(playwright):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "the panel's tests need Chromium: apt-get install chromium"
        )
    return playwright.chromium.launch(executable_path=program)


def run_node(served, source, seconds=120):
    """As a module that can import the tests' npm packages."""
    env = {"ATP_URL": served.about["atp"]["url"], "ATP_KEY": served.about["atp"]["key"]}
    command = [shutil.which("node"), "--input-type=module"]
    done = subprocess.run(
        command, input=source, cwd=ROOT / "tests/node", env=env, capture_output=True, text=True, timeout=seconds
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


RESULT = "result: "  # the client logs to standard output too, before the result and after it


def run_with_atp_client(served, body, seconds=120):
    """What `body` returns. It has `connect(serviceProviders)`, which gives a client."""
    source = f"""
        import {{ AgentToolProtocolClient }} from "@mondaydotcomorg/atp-client";
        async function connect(serviceProviders, baseUrl = process.env.ATP_URL) {{
          const client = new AgentToolProtocolClient({{ baseUrl, serviceProviders, headers: {{ Authorization: `Bearer ${{process.env.ATP_KEY}}` }} }});
          await client.init();
          return client;
        }}
        console.log("\\n{RESULT}" + JSON.stringify(await (async () => {{ {body} }})()));
    """
    return json.loads(run_node(served, source, seconds).rpartition(f"\n{RESULT}")[2].partition("\n")[0])
