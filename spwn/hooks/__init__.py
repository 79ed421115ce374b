"""Hooks: a user's scripts that spwn runs when something happens to a session or a run."""
