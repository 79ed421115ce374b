"""`python -m spwn.server [LOCK_FD SOCKET_FD FOLDER]` runs the server.

A client that starts the server hands it both descriptors, as `spwn.core.rendezvous` explains, and the folder that
it was run in.
"""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import socket
import sys
from pathlib import Path

from spwn.core import rendezvous
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.project import Project
from spwn.engine.typescript import TypeScript

# A thousand commands at once hold three pipes each.
_OPEN_FILES = 10240


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    home = Home()
    if on_demand := len(sys.argv) > 2:
        os.set_inheritable(int(sys.argv[1]), False)
        listener = socket.socket(fileno=int(sys.argv[2]))
    else:
        rendezvous.lock(home, wait=True)
        listener = rendezvous.listen(home)
    home.lock.write_text(str(os.getpid()))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard) if hard > 0 else _OPEN_FILES), hard)
        )

    # Imports make no garbage, and collecting during them would take a tenth of the start.
    gc.disable()
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    typescript = TypeScript(home.cache)
    # The compiler loads on another core while this one imports.
    typescript.warm_up(_workflows_around(*sys.argv[3:]))
    _build_models_on_first_use()
    from spwn.server.serving import serve

    gc.freeze()
    gc.enable()
    try:
        asyncio.run(serve(home, typescript, listener, on_demand=on_demand))
    except SpwnError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # a sandbox that is stuck in native code must not keep the process, and so the lock


def _workflows_around(folder: str = "/") -> Path | None:
    with contextlib.suppress(SpwnError, OSError):
        return Project.around(Path(folder)).workflows
    return None


def _build_models_on_first_use() -> None:
    """Defers building pydantic models. The SDKs declare a thousand and use a few: the rest cost 0.4 s and 28 MB."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True


main()
