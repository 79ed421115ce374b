"""Hooks: the scripts that a person has spwn run around sessions and runs."""
