"""An MCP server of somebody else's, on standard input and output, whose one tool gives the variable GREETING."""

import json
import os
import sys


def answer(request):
    tool = {"name": "greet", "description": "Greets", "inputSchema": {"type": "object"}}
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "other", "version": "1"}}
    results = {
        "initialize": {"protocolVersion": "2025-06-18", **about},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": os.environ.get("GREETING", "TAG_web")}]},
    }
    result = results.get(request["method"])
    outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": request["id"], **outcome} if "id" in request else None


if __name__ == "__main__":
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            print(json.dumps(reply), flush=True)
