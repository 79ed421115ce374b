"""Imports only the JSON-RPC layer of the Agent Client Protocol's SDK.

Importing the package `acp` builds a model of every message, which takes most of a second, and spwn uses none of them.
The modules that it does use import only each other. So they are imported here through an empty package that has the
same folder, which leaves `acp` itself untouched for any other code in the process.
"""

import importlib
import importlib.util
import sys
import types
from typing import TYPE_CHECKING

__all__ = ["Connection", "RequestError"]

if TYPE_CHECKING:
    from acp.connection import Connection
    from acp.exceptions import RequestError
else:
    _package = sys.modules.setdefault("_acp_rpc", types.ModuleType("_acp_rpc"))
    _package.__path__ = importlib.util.find_spec("acp").submodule_search_locations
    Connection = importlib.import_module("_acp_rpc.connection").Connection
    RequestError = importlib.import_module("_acp_rpc.exceptions").RequestError
