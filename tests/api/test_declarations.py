"""What is derived from the operations' declarations agrees with them."""

import pkgutil
import re
import typing

import pytest

from spwn.api import operations
from spwn.api.describe.__main__ import generated_files
from spwn.api.describe.openapi import document
from spwn.api.operation import operation, operations_in
from spwn.client.calls import camel_case
from spwn.client.sessions import Session
from tests.support.project import ROOT

DECLARED = {
    f"{module.name}.{camel_case(each.function.__name__)}": each
    for module in pkgutil.iter_modules(operations.__path__)
    for each in operations_in(f"{operations.__name__}.{module.name}")
}
ON_A_SESSION = [each for each in DECLARED.values() if (each.workflow or "").startswith("session.")]


def test_the_generated_files_are_up_to_date():
    stale = [path.name for path, text in generated_files(ROOT).items() if path.read_text() != text]
    assert stale == [], "run `make generate`"


def test_the_runtime_calls_each_operation_that_is_offered_to_workflows_and_no_other():
    source = "".join(path.read_text() for path in [*ROOT.glob("runtime/*.js"), *ROOT.glob("runtime/web/*.js")])
    called = set(re.findall(r'(?:call|callSync|begin|withOptions)\("(\w+\.\w+)"', source))
    assert called | {"durable.wait", "durable.ask"} == {name for name, each in DECLARED.items() if each.workflow}


def test_every_route_is_in_a_module_that_the_server_looks_in():
    with_routes = {each.function.__module__ for each in DECLARED.values() if each.route}
    assert with_routes == set(operations.MODULES_WITH_ROUTES)


def test_http_and_the_client_have_every_method_of_a_workflows_session():
    assert len(ON_A_SESSION) > 20
    assert [each.workflow for each in ON_A_SESSION if "port" not in each.channels] == []
    assert {each.workflow.split(".")[1] for each in ON_A_SESSION} <= set(map(camel_case, dir(Session)))


def test_only_what_github_answers_is_untyped():
    untyped = {name for name, each in DECLARED.items() if each.result in (object, typing.Any)}
    assert untyped == {"github.rest", "github.graphql"}


def test_no_two_types_in_the_document_share_a_name():
    """Pydantic would then tell them apart by their modules."""
    assert [name for name in document()["components"]["schemas"] if not name.isalpha()] == []


def test_an_operation_for_workflows_must_name_its_permission():
    with pytest.raises(TypeError, match="must say what permission"):
        operation(workflow="spwn.anything")


def test_a_parameter_is_taken_only_from_the_callers_that_it_is_for(spwn, served):
    refused = spwn.result("const s = await spwn.sessions.create(); return failure(() => s.send('x', { follow: true }))")
    assert refused == {"code": "invalid", "message": "session.send: 'follow' cannot be given here"}
    status, answer = served.request("POST", "/api/sessions", {"onHookPrompt": 1})
    assert (status, answer["error"]["message"]) == (400, "the request: 'onHookPrompt' cannot be given here")


def test_the_port_lacks_what_is_for_the_socket_only(served):
    for each in DECLARED.values():
        if each.route and "port" not in each.channels:
            status, answer = served.request(each.route.method, f"/api{each.route.path.format(session='a')}", {})
            assert status == 404 and "there is no route" in answer["error"]["message"]
