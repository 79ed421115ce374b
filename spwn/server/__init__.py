"""The one process for each `SPWN_HOME` that owns its runs, sessions and store."""
