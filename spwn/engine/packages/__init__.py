"""This package finds the npm packages that a workflows folder imports, and adds their files to its sources.

Every import is resolved when the folder is scanned, and the answer is kept in the importer's `Source`. So a sandbox
never looks at `node_modules`, and a run has the same code at every wake.
"""
