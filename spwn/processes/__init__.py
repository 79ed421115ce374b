"""The only code that starts and ends child processes: commands, git, hooks and agents alike."""

from spwn.processes.child import Child
from spwn.processes.scope import Finished, Processes

__all__ = ["Child", "Finished", "Processes"]
