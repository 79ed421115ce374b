"""The engine runs JavaScript and TypeScript in QuickJS.

It carries host calls between the code and a host, and knows nothing of what those calls do.
"""
