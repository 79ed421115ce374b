"""Runs a session's processes in a bubblewrap sandbox, with a git folder and a home of their own."""
