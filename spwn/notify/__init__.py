"""Tells a person, and their scripts and workflows, of each item that comes into the inbox."""
