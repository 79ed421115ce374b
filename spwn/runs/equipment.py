"""What the server lends to every run."""

from dataclasses import dataclass

from spwn.engine.typescript import TypeScript
from spwn.github.gateway import Gateway
from spwn.host.context import Emitter
from spwn.http import Http
from spwn.processes import Processes
from spwn.sessions.manager import Sessions
from spwn.store import Store


@dataclass(frozen=True)
class Equipment:
    store: Store
    typescript: TypeScript
    processes: Processes
    http: Http
    github: Gateway
    sessions: Sessions
    emit: Emitter
