"""This package does spwn's work on worktrees, commits, merges and recovery refs, through git's command line."""
