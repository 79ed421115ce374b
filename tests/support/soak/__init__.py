"""The soak: pollers, event runs, child runs, confined sessions, the merge queue and notifications, while all else fails.

`project/` has the workflows. A `Person` gives them work, `Outside` is the services that they reach, and `Faults` breaks
things. An `Audit` says whether anything was lost or done twice, and `gauges` whether anything piles up.
"""
