"""Reads each package manager's settings, for the hosts that it uses and for a copy that holds no login.

The files are read directly, since asking the tools would take a second. Only settings that are known to be harmless
are copied. A project's own files give hosts and nothing else: the worktree has them already.
"""
