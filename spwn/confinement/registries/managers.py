"""Lists the package managers whose settings are read, and finds the hosts that one file of a project's would add."""

import tempfile
from pathlib import Path

from spwn.confinement.registries import go, node, python, rust
from spwn.confinement.registries.tool_config import ToolConfig
from spwn.confinement.user_env import UserEnv

MANAGERS = (
    node.configure_npm,
    node.configure_yarn,
    python.configure_pip,
    python.configure_uv,
    rust.configure_cargo,
    go.configure_go,
)


def hosts_added(name: str, before: bytes, after: bytes) -> set[str]:
    """Returns the hosts that sandboxes could newly reach if the project's file `name` were changed so. Blocks."""
    with tempfile.TemporaryDirectory() as folder:
        user, file = UserEnv({"HOME": f"{folder}/home"}, Path(folder)), Path(folder, name)
        file.parent.mkdir(exist_ok=True)

        def hosts_with(content: bytes) -> set[str]:
            file.write_bytes(content)
            tool_config = ToolConfig()
            for configure in MANAGERS:
                configure(user, tool_config)
            return set(tool_config.hosts)

        return hosts_with(after) - hosts_with(before) - hosts_with(b"")
