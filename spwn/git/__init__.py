"""All of spwn's work with git: worktrees, commits, merges and recovery refs. It runs git's command line.

`command.py` runs one command, and `repository.py` is where a caller starts. Nothing here knows about the store.
"""
