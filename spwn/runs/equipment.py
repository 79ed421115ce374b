"""What the server lends to every run."""

from collections.abc import Callable
from dataclasses import dataclass

from spwn.engine.modules import Modules
from spwn.engine.sandbox import Sandbox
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
    sandbox: Callable[[Modules, int], Sandbox]
