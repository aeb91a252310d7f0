"""Keeping freed memory at hand while a loop runs.

Each step frees tens of megabytes that the next one needs again. glibc hands them back to the
kernel in between, and the page faults can cost as much as the arithmetic.
"""

import contextlib
import ctypes
import os
import platform
from collections.abc import Iterator

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # From malloc.h.
_MEGABYTE = 2**20
_KEEPING = {
    _TRIM_THRESHOLD: 1024 * _MEGABYTE,
    _TOP_PAD: 64 * _MEGABYTE,  # A thread's whole heap, or glibc unmaps it when it is empty.
    _MMAP_THRESHOLD: 32 * _MEGABYTE,  # The most that older versions allow.
}
# glibc cannot be asked for its settings. These are where its own adjustment of them ends.
_USUAL = {_TRIM_THRESHOLD: 64 * _MEGABYTE, _TOP_PAD: _MEGABYTE // 8}


def _is_ours_to_tune() -> bool:
    tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(
        f"MALLOC_{name}_" in os.environ for name in ("TRIM_THRESHOLD", "TOP_PAD", "MMAP_THRESHOLD")
    )
    return platform.libc_ver()[0] == "glibc" and not tuned


@contextlib.contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed memory until the block ends. A user's own malloc settings are left alone."""
    if not _is_ours_to_tune():
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in _KEEPING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(ctypes.c_size_t(0))
