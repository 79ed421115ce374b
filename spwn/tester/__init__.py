"""Runs a project's workflow tests, for `spwn test`.

Each test gets the real server's parts, in the command's own process, with a scratch clone and a scratch store. Agents,
the network and the clock are faked.
"""
