"""The operation behind `spwn.call`. A call with a key is a durable wait instead, and is served by `durable.py`."""

from typing import Any

from pydantic import Field

from spwn.api.caller import Caller
from spwn.api.operation import anyone, operation
from spwn.api.other_projects import project_at
from spwn.core.models import InputModel, JsonText
from spwn.runs.children import Call, Children
from spwn.runs.projects import Projects
from spwn.store.runs import RunRow


class ChildCall(InputModel):
    workflow: str = Field(min_length=1)
    inputs: dict[str, Any] = Field(default_factory=dict)
    project: str | None = Field(None, min_length=1)
    key: str | None = Field(None, max_length=1000)


# A child is held to its parent's permissions, so calling one needs none. `project_at` checks for another project.
@operation(workflow="spwn.call", needs=anyone, effects=True, waiting=lambda params: f"the workflow {params.workflow}")
async def call(params: ChildCall, caller: Caller, projects: Projects, children: Children) -> JsonText:
    return await children.answer_of(await child_for(params, caller, projects, children))


async def child_for(params: ChildCall, caller: Caller, projects: Projects, children: Children) -> RunRow:
    assert caller.attempt
    project = caller.project if params.project is None else project_at(caller, projects, params.project)
    return await children.ensure(caller.attempt, Call(project, params.workflow, params.inputs, params.key))
