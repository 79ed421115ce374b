"""The running server keeps to its OpenAPI document, whatever schemathesis makes of it."""

import json
from collections import Counter

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.project import wait_until

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EVENTS = {"events": {"go": {}}, "starts": ["go"], "budget": {"tokens": 10**9}}

# Whatever would be run, reached or waited for is pinned. Everything else is made up.
PINNED = {
    **{"cmd": "true", "script": "true", "cwd": ".", "env": {}, "remote": "origin", "fetch": False},
    **{"verify": None, "recovery": None, "timeoutMs": 300, "follow": None},
}
# Each route is also sent what it should accept, so that its answers are checked, and not only its refusals.
GOOD = {
    "PUT /allowed": {"on": True},
    "POST /runs": {"workflow": "plain", "follow": "final"},
    "POST /workflows": {"workflow": "fresh"},
    "GET /state": {"workflow": "plain"},
    "PUT /autostart": {"workflow": "plain", "on": True},
    "POST /markdown": {"texts": ["1. *a* [b](c)"]},
    "POST /events": {"workflow": "w", "id": "two", "event": "go"},
    "POST /inbox/{item}/reply": {"answer": "ok"},
    "POST /sessions": {"prompt": "write a.txt a", "follow": True},
    "PUT /keyed-session": {"key": "k"},
    "GET /keyed-session": {"key": "k"},
    "POST /sessions/{session}/prompts": {"text": "write b.txt b", "follow": True},
    "POST /sessions/{session}/turns": {"text": "say 1;", "schema": {}, "verify": {"files_exist": "README.md"}},
    "POST /sessions/{session}/wait-for-status": {"statuses": ["done", "idle"]},
    "POST /sessions/{session}/answer": {"text": "allow", "follow": True},
    "POST /sessions/{session}/press": {"key": "Escape"},
    "POST /sessions/{session}/exec": {"cmd": "true"},
    "POST /sessions/{session}/sh": {"script": "true"},
    "POST /sessions/{session}/steer": {"text": "say Left"},
    "GET /sessions/{session}/file": {"path": "README.md"},
    "PUT /sessions/{session}/file": {"path": "c.txt", "text": "c"},
    "DELETE /sessions/{session}/file": {"path": "c.txt"},
    "GET /sessions/{session}/file-exists": {"path": "c.txt"},
    "GET /sessions/{session}/files": {"pattern": "*"},
}


@schemathesis.deserializer("application/x-ndjson")
def lines(context, response):
    return [json.loads(line) for line in response.content.splitlines()]


class Scene:
    """A project with a run that asks a question, and a session that has done some work."""

    def __init__(self, spwn, served):
        self.spwn, self.served = spwn, served
        spwn.main("spwn.state.set('a', 1); spwn.log('done')", name="plain")
        spwn.main(
            """await spwn.step("work", async () => (await spwn.sessions.create()).prompt("write w.txt w"));
            await spwn.ask("q", "Well?"); await spwn.wait("more");""",
            meta=EVENTS,
        )
        spwn.write(".spwn/hooks/session-integrate.sh", "true")
        spwn("allow"), spwn("emit", "w", "one", "go")
        self.names = {"run": "w/one", "item": wait_until(lambda: spwn.json("inbox"))[0]["id"]}
        self.names["session"] = spwn.json("sessions")[0]["id"]
        deleted = spwn.json("session", "new", "write d.txt d")["id"]
        spwn("session", "delete", deleted)
        self.names["id"] = deleted
        self.schema = schemathesis.openapi.from_dict(spwn.json("openapi"))

    @property
    def operations(self):
        """The one that never ends is left out, and the one that deletes the session comes last."""
        found = [each.ok() for each in self.schema.get_all_operations()]
        return sorted(
            (each for each in found if each.path != "/changes"),
            key=lambda each: each.label == "DELETE /sessions/{session}",
        )

    def check(self, case):
        token = {"Authorization": f"Bearer {self.served.about['token']}"}
        return case.call_and_validate(f"{self.served.about['url']}/api", headers=token, checks=CHECKS).status_code

    def names_in(self, operation):
        return {
            name: value.replace("/", "%2F") for name, value in self.names.items() if f"{{{name}}}" in operation.path
        }


def test_each_route_gives_what_the_document_says(spwn, github, origin, served):
    scene = Scene(spwn, served)
    before = {
        "POST /sessions/{session}/answer": "ask to go on",
        "POST /sessions/{session}/wait-for-turn": "ask to go on; say 1",
    }
    for operation in scene.operations:
        if operation.label in before:
            spwn("session", "interrupt", scene.names["session"])
            spwn("session", "send", scene.names["session"], before[operation.label])
        elif operation.path.endswith("/wait-for-status"):
            spwn("session", "interrupt", scene.names["session"])
        elif operation.path.endswith("/steer"):
            spwn("session", "interrupt", scene.names["session"])
            spwn("session", "send", scene.names["session"], "await steering", "--detach")
        elif operation.path.endswith("/reply"):
            scene.names["item"] = wait_until(lambda: spwn.json("inbox"))[0]["id"]
        good = GOOD.get(operation.label)
        arguments = (
            {"query" if operation.method.upper() == "GET" or not operation.body else "body": good} if good else {}
        )
        assert scene.check(operation.Case(path_parameters=scene.names_in(operation), **arguments)) == 200, (
            operation.label
        )


@pytest.mark.thorough
def test_no_request_that_the_document_allows_or_forbids_breaks_the_server(spwn, github, origin, served):
    scene, statuses = Scene(spwn, served), Counter()

    def try_out(operation, mode):
        @settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            case.path_parameters = scene.names_in(operation)
            case.query = {name: value for name, value in (case.query or {}).items() if name not in ("project", *PINNED)}
            if operation.path.endswith("/status"):
                case.query["timeoutMs"] = 1
            if operation.method.upper() != "GET" and operation.body:
                takes = next(iter(operation.body)).definition["schema"]["properties"]
                made_up = case.body if isinstance(case.body, dict) else {}
                case.body = {**made_up, **{name: value for name, value in PINNED.items() if name in takes}}
                case.media_type = "application/json"
            statuses[scene.check(case)] += 1

        send()

    for operation in scene.operations:
        try_out(operation, schemathesis.GenerationMode.POSITIVE)
        if operation.body:
            try_out(operation, schemathesis.GenerationMode.NEGATIVE)
    assert statuses[200] > 50 and statuses[400] > 50, statuses
