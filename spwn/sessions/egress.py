"""Tells the gateway what one confined session may reach, and reports the hosts that it refuses."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.hosts import is_listed, parse
from spwn.gateway.access import Charge, ModelAccess
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.store.projects import ProjectTable
from spwn.store.sessions import SessionRow

_MOST_REPORTED = 20  # so that an agent cannot flood the inbox with made-up names


class Egress:
    def __init__(self, row: SessionRow, projects: ProjectTable, notifier: Notifier) -> None:
        self.quiet: Sequence[str] = ()
        self.model: ModelAccess | None = None
        """Set only while the agent's process runs, as is `on_request`."""
        self.on_request: Callable[[], Charge] | None = None
        self._row = row
        self._projects = projects
        self._notifier = notifier
        self._principal: Principal | None = None
        self._listed: list[str] = []
        self._reported: set[tuple[int | None, str]] = set()
        self._lists: dict[object, list[str]] = {}

    @property
    def env(self) -> Environment:
        return self._principal.env if self._principal else Environment({})

    @property
    def hosts(self) -> list[str]:
        return [*self._listed, *self._projects.allowed_hosts(self._row.project)]

    def allow(self, principal: Principal, hosts: Sequence[str], *, is_working: bool) -> None:
        """Sets the allowed hosts. A read-only visit, as for `mergeStatus`, does not replace the working principal's."""
        if is_working or not self._principal:
            self._principal, self._listed = principal, list(hosts)

    def admit(self) -> Charge:
        if not self.on_request:
            raise SpwnError("denied", "this session's agent is not running, so it has no use for a model")
        return self.on_request()

    @contextlib.contextmanager
    def listing_refusals(self) -> Iterator[list[str]]:
        self._lists[key := object()] = []
        try:
            yield self._lists[key]
        finally:
            del self._lists[key]

    def note_refusal(self, host: str) -> None:
        if not (self._principal and (entry := parse(host))) or is_listed(self.quiet, entry.name, entry.port or 443):
            return
        for refused in self._lists.values():
            refused += [host] * (host not in refused and len(refused) < _MOST_REPORTED)
        if (shown := self.env.mask(host)) not in self._row.refused_hosts:
            self._row.refused_hosts = [*self._row.refused_hosts, shown][-_MOST_REPORTED:]
            self._notifier.note_change(self._row)
        run = self._principal.run
        self._reported = {each for each in self._reported if each[0] == run}
        if (run, host) not in self._reported and len(self._reported) < _MOST_REPORTED:
            self._reported.add((run, host))
            advice = f'allow it in `spwn inbox`, or add "{host}" to confine.network'
            self._principal.log("warn", f"session {self._row.short_id} may not reach {host}: {advice}")
            self._notifier.ask_about_host(self._row, host)


def about_refusals(hosts: Sequence[str]) -> str:
    """Returns the line to add to a failed check's output."""
    return f"\nMeanwhile the sandbox refused {', '.join(hosts)}, which a person can allow in `spwn inbox`." * bool(
        hosts
    )
