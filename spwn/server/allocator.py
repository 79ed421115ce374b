"""Has glibc's allocator give freed memory back to the system. Other systems' allocators are left as they are.

Each thread that runs a sandbox takes one of glibc's arenas. An arena keeps the pages of the holes between its live
blocks, and once any large block has been freed, up to 64 MB at its end too. So left alone, a server's resident memory
creeps up to the sum of every arena's highest use, though no more of it is in use.
"""

import asyncio
import ctypes
import gc

from spwn.core import limits
from spwn.core.waiting import Signal

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OLDEST_GENERATION = 2
_LULL_SECONDS = 0.4


async def return_freed_memory(activity: Signal) -> None:
    """Trims the heap whenever the server falls quiet.

    A server that is never quiet trims it after each full garbage collection.
    """
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "malloc_trim"):
        return

    def trim() -> None:
        libc.malloc_trim(ctypes.c_size_t(0))

    def on_collection(phase: str, about: dict[str, int]) -> None:
        if phase == "stop" and about["generation"] == _OLDEST_GENERATION:
            trim()

    libc.mallopt(_M_MMAP_THRESHOLD, limits.MB)
    libc.mallopt(_M_TRIM_THRESHOLD, 2 * limits.MB)
    gc.callbacks.append(on_collection)
    changed = activity.changed()
    while True:
        await changed
        while changed.done():
            changed = activity.changed()
            await asyncio.sleep(_LULL_SECONDS)
        trim()
