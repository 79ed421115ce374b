"""Runs confined sessions' processes on other machines, which Ray finds, chooses between and carries messages to.

The server never imports Ray, which ends its process when a cluster goes away. `driver.py` is the child that does, and
`actor.py` its other half on each node. Over those two, a `Link` in the server talks to the `Node` on that machine.
"""
