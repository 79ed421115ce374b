"""The HTTP proxy that is a confined session's only network access.

It lets through only the allowed hosts (`proxy.py`), and adds the model's key to requests so that the agent never has it
(`model.py`). It also meters what each of those requests costs. `server.py` is where a caller starts.
"""
