"""Tidying, backing up and restoring."""
