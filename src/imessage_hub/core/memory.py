"""Handing memory back after work that needed much of it for a moment."""

import ctypes

# glibc keeps what large arrays have freed, tens of megabytes for each thread. Other allocators lack this function.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    if _trim:
        _trim(0)
