"""The system's keyring. Each call can block, for as long as a person takes to unlock it."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

T = TypeVar("T")

_SERVICE = "spwn"
_SECONDS_TO_READ, _SECONDS_TO_WRITE = 3, 60


async def save(entry: str, value: str) -> bool:
    """Saves a value. Returns False if there is no keyring, it is locked, or it does not give the value back."""

    def save_and_check() -> bool:
        keyring = _backend()
        keyring.set_password(_SERVICE, entry, value)
        return keyring.get_password(_SERVICE, entry) == value

    return bool(await _attempt(save_and_check, _SECONDS_TO_WRITE))


async def read(entries: list[str]) -> dict[str, str]:
    """Returns the values of those `entries` that can be read now."""

    def read_all() -> dict[str, str]:
        keyring = _backend()
        return {entry: value for entry in entries if (value := keyring.get_password(_SERVICE, entry))}

    return (await _attempt(read_all, _SECONDS_TO_READ) if entries else None) or {}


async def remove(entry: str) -> None:
    def delete() -> None:
        keyring = _backend()
        keyring.delete_password(_SERVICE, entry)

    await _attempt(delete, _SECONDS_TO_READ)


def _backend() -> "KeyringBackend":
    """Returns the best keyring available now.

    The library chooses only once, which would leave a server that started before the user logged in with none.
    """
    import keyring
    from keyring.backends import chainer, fail

    if not isinstance(chosen := keyring.get_keyring(), fail.Keyring):
        return chosen
    viable = set(keyring.backend.KeyringBackend.get_viable_backends()) - {chainer.ChainerBackend}
    return max((kind() for kind in viable), key=lambda each: each.priority)


async def _attempt(call: Callable[[], T], seconds: float) -> T | None:
    """Returns the result of `call`, or None on an error or a timeout.

    Each call gets a daemon thread of its own, since one that is waiting at an unlock prompt may never return.
    """
    outcome: Future[T | None] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception:  # each backend has errors of its own
            outcome.set_result(None)

    threading.Thread(target=work, name="keyring", daemon=True).start()
    with contextlib.suppress(TimeoutError):
        return await asyncio.wait_for(asyncio.wrap_future(outcome), seconds)
    return None
