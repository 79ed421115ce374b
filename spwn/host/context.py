"""What one attempt's calls work with."""

from dataclasses import dataclass
from pathlib import Path

from spwn.github.client import GitHub
from spwn.http import Http
from spwn.processes import Processes
from spwn.sessions.manager import Sessions
from spwn.sessions.sponsor import Sponsor
from spwn.store.runs import RunRow
from spwn.store.state import StateTable


@dataclass(frozen=True)
class Context:
    sponsor: Sponsor
    run: RunRow
    attempt: int
    state: StateTable
    processes: Processes
    http: Http
    github: GitHub
    sessions: Sessions

    @property
    def folder(self) -> Path:
        return self.sponsor.project.dir
