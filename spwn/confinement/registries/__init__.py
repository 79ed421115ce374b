"""Reads each package manager's settings, so that installing packages works in a sandbox.

They give the registry hosts to allow, and a copy of the settings with no credentials in it. The files are read
directly, since asking the tools would take a second. Only settings that are known to be harmless are copied. A
project's own files give hosts and nothing else: the worktree has them already.
"""
