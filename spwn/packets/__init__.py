"""Runs prompt packets. A packet is a folder of prompts, each with a contract, that agents work through in order.

`packet.py` reads one, `attempt.py` runs it, and `prompt_run.py` takes one prompt from its start to its commit. The work
is done in the user's own checkouts (`in_checkouts.py`) or in a workspace's sessions (`in_sessions.py`).
"""
