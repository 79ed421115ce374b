"""Coding agents: how they are defined, and the Agent Client Protocol that they speak."""
