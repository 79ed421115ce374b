"""Processes for code that nobody has vouched for. They are given no secrets, and unlike a thread they can be killed."""
