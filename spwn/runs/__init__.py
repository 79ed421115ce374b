"""Workflows on disk, and runs of them. A run has one attempt, or many if it is kept alive."""
