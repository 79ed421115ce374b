"""Runs confined sessions' processes on other machines. Ray finds those nodes, schedules on them and carries messages.

The server never imports Ray, which exits its process when a cluster goes away. Instead `driver.py` runs Ray in a child
process, with an `actor.py` on each node. Through those two, a `Link` in the server talks to the `Node` on that machine.
A session's folder stays on the server's machine, the coordinator, and a node works on a replica of it.
"""
