"""spwn runs JavaScript and TypeScript workflows that put coding agents to work.

`docs/architecture.md` has the layers, down which imports run. The modules beside this one are shared by all of them.
This file imports nothing, because every command pays for it.
"""

__version__ = "0.1.0"
__all__ = ["Client", "ClientError", "Emitted", "InboxItem", "PacketEvent", "Run", "RunStatus", "Started"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from spwn.client.client import Client, ClientError, Emitted, InboxItem, PacketEvent, Run, RunStatus, Started
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'spwn' has no attribute '{name}'")
        from spwn.client import client

        return getattr(client, name)
