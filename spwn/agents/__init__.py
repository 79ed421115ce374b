"""Starts coding agents, such as Claude Code and Codex, and talks to them through the Agent Client Protocol (ACP).

An agent is defined by a TOML file (`definitions.py`). `connection.py` holds one conversation with one agent process.
Most agents speak ACP through a separate program, called an adapter.
"""
