"""Handing memory back after work that needed much of it for a moment.

glibc keeps what large arrays have freed. Other allocators lack its functions, and nothing is done there.
"""

import ctypes

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call it before starting threads. Each would otherwise keep tens of megabytes that no other can use."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
