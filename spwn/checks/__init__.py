"""Checks that an agent's work is really done, and sends it back for correction if it is not.

`contract.py` defines what can be demanded of the files, and `verifier.py` evaluates it. `answers.py` finds a typed
answer in a reply. `loop.py` retries and repairs, within the limits in `recovery.py`.
"""
