"""spwn runs JavaScript and TypeScript workflows that put coding agents to work.

`docs/architecture.md` has the layers, down which imports run.
This file imports nothing, because every command pays for it.
"""

__version__ = "0.2.0"
__all__ = ["Client", "ClientError", "Emitted", "InboxItem", "PacketEvent", "Run", "RunStatus", "Session", "Started"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from spwn.client.calls import ClientError
    from spwn.client.client import Client, Emitted, InboxItem, PacketEvent, Run, RunStatus, Started
    from spwn.client.sessions import Session
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'spwn' has no attribute '{name}'")
        from spwn.client import client, sessions

        return getattr(sessions if name == "Session" else client, name)
