"""Has glibc's allocator give freed memory back to the system. Other systems' allocators are left as they are.

Each thread that runs a sandbox takes one of glibc's arenas. An arena keeps the pages of the holes between its live
blocks, and once any large block has been freed, up to 64 MB at its end too. So left alone, a server's resident memory
creeps up to the sum of every arena's highest use, though no more of it is in use.
"""

import ctypes
import gc

from spwn.core import limits

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OLDEST_GENERATION = 2


def return_freed_memory() -> None:
    """The holes are given back after each full collection, which takes no timer and happens only as work is done."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "malloc_trim"):
        return

    def trim(phase: str, about: dict[str, int]) -> None:
        if phase == "stop" and about["generation"] == _OLDEST_GENERATION:
            libc.malloc_trim(ctypes.c_size_t(0))

    libc.mallopt(_M_MMAP_THRESHOLD, limits.MB)
    libc.mallopt(_M_TRIM_THRESHOLD, 2 * limits.MB)
    gc.callbacks.append(trim)
