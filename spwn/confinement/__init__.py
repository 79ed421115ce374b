"""Runs a confined session's processes in a bubblewrap sandbox, so that its agent cannot reach the user's files.

`view.py` works out which of the machine's paths a sandbox shows, `sandbox.py` starts and stops one as it is needed,
and `launcher.py` runs a process in it. Its only network access is through `spwn.gateway`.
"""
