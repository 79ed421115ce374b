"""The operation behind `spwn cluster status`."""

from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.operation import operation
from spwn.cluster.lazy import LazyCluster
from spwn.core.config import Settings
from spwn.runs.environments import Environments


class ClusterNode(TypedDict):
    name: str
    alive: bool
    slots: int
    busy: int
    """The slots that this server's work holds."""
    labels: dict[str, str]
    problem: str | None
    """Why it takes no work."""


@operation(http="GET /cluster")
async def nodes(
    caller: Person, settings: Settings, environments: Environments, cluster: LazyCluster
) -> list[ClusterNode]:
    """Lists the cluster's nodes. With no cluster, there are none."""
    settings.reload()
    if not settings.current.cluster.address:
        return []
    return [
        {
            "name": each.member.name,
            "alive": each.is_alive,
            "slots": each.member.slots,
            "busy": each.link.busy if each.link else 0,
            "labels": each.member.labels,
            "problem": each.problem,
        }
        for each in await cluster.get().survey(environments.build(caller.project_id, caller.variables))
    ]
