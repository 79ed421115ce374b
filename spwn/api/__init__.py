"""The operations: all that a workflow, the CLI, the panel or a client can ask of the server.

Each is declared once, in `operations/`, with `@operation`. `dispatcher.py` checks and runs every call to one, whether
it comes over HTTP or through `bridge.py` from a workflow. `describe/` derives the documents and types from them.
"""
