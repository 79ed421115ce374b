"""Fakes the child workflows that a test has scripted. The test's side is `runtime/testing/children.js`.

A fake child is a real run of a few lines of code, so keys, parking, Stop and resume treat it like any other child.
"""

import contextlib
import json

from spwn.core.errors import SpwnError
from spwn.core.models import Json, Model, parse
from spwn.engine.sandbox import Sandbox
from spwn.engine.sources import Source
from spwn.runs.catalog import Catalog, Workflow
from spwn.runs.children import Call
from spwn.runs.inputs import Input
from spwn.runs.meta import Meta
from spwn.runs.pins import Pinned

_FILE = "stand-in.js"
_CODE = """export default async function (spwn) {
  const { result, error, takesMs } = JSON.parse(%s);
  if (takesMs) await spwn.sleep(takesMs);
  if (error) throw Object.assign(new Error("the script says so"), error);
  return JSON.parse(result);
}"""


class ChildReply(Model):
    result: str
    """JSON text."""
    error: dict[str, Json] | None = None
    takes_ms: float = 0


async def fake_child(call: Call, test: Sandbox, catalog: Catalog) -> Pinned | None:
    """Reports a child call to the test, and returns the fake that it has scripted, or None to run the real workflow."""
    told = {"workflow": call.workflow, "inputs": call.inputs, "key": call.key, "project": str(call.project.dir)}
    if (answer := await test.ask("child", told)) == "real":
        return None
    reply = parse(ChildReply, answer, "the scripted child").model_dump_json(by_alias=True)
    meta = Meta(inputs=await _inputs_to_take(call, catalog))
    return Pinned(Workflow(call.workflow, _FILE, {_FILE: Source(_CODE % json.dumps(reply))}, meta), None)


async def _inputs_to_take(call: Call, catalog: Catalog) -> dict[str, Input]:
    """Returns the real workflow's inputs, so that an invalid call still fails. If there is none, accepts any inputs."""
    with contextlib.suppress(SpwnError):
        return (await catalog.get(call.workflow)).valid_meta().inputs
    return {name: Input(default=value) for name, value in call.inputs.items()}
