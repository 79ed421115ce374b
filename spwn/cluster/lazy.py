"""Loads the cluster's code when it is first needed, so that a server without one does not pay for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from spwn.core.config import Settings
from spwn.core.home import Home
from spwn.processes import Launcher

if TYPE_CHECKING:
    from spwn.cluster.cluster import Cluster


class LazyCluster:
    def __init__(self, home: Home, settings: Settings, launcher: Launcher, on_change: Callable[[], None]) -> None:
        self._parts = home, settings, launcher, on_change
        self._cluster: Cluster | None = None

    def get(self) -> "Cluster":
        from spwn.cluster.cluster import Cluster

        self._cluster = self._cluster or Cluster(*self._parts)
        return self._cluster

    async def close(self) -> None:
        if self._cluster:
            await self._cluster.close()
