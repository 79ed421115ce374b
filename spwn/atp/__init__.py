"""This package implements the Agent Tool Protocol (ATP), by which an agent sends code for spwn to run.

The code runs in a worker process. It can call the project's workflows, and call back to the agent's client.
"""
