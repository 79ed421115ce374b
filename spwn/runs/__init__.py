"""Loads workflows from disk, and manages their runs.

`manager.py` starts and resumes a run, `live.py` tracks those in memory, `run.py` takes one through its attempts, and
`attempt.py` is one call of `main`. A run has several attempts if it is kept alive, parks or is resumed.
"""
