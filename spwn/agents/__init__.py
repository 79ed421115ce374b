"""This package defines coding agents, and talks to them through the Agent Client Protocol."""
