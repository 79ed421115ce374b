"""Agents at work in worktrees. A session outlives the run that made it, its agent's process, and the server."""
