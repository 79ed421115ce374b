"""Worktrees, commits and recovery refs, by git's own command line."""
