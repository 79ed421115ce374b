"""The calls that a workflow can make. `fs.read` in `runtime/` is the function `read` in `fs.py`, and so on."""
