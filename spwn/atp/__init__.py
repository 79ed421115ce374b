"""The Agent Tool Protocol: an agent sends code, which runs in a worker process and calls back to the agent's client."""
