"""Reaching the server from another process. Every command pays for what is imported here."""
