"""Starts and ends the server's child processes: commands, git, hooks, workers and agents alike.

`launcher.py` is the protocol that the rest of spwn is written against, and `plain.py` the launcher that runs a process
on this machine, as the person.
"""

from spwn.processes.command import Finished, run_command
from spwn.processes.launcher import Launcher, Process, TerminalCommand
from spwn.processes.plain import PlainLauncher

__all__ = ["Finished", "Launcher", "PlainLauncher", "Process", "TerminalCommand", "run_command"]
