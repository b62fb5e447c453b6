"""Writing to the child's pipe."""

import contextlib
import io
import sys
from collections.abc import Callable
from functools import cache

# Below this size, a copy costs less than any way around it.
LARGE = 1 << 16


def enlarge(pipe: io.FileIO) -> None:
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # a larger pipe is only faster
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


@cache
def _lender() -> Callable[[io.FileIO, memoryview], int]:
    """Returns a write that lends its pages to the pipe in place of a copy, and gives 0 where it cannot."""
    try:
        import ctypes

        import numpy as np

        vmsplice = ctypes.CDLL(None).vmsplice if sys.platform == "linux" else None
    except (ImportError, OSError, AttributeError):
        vmsplice = None
    if vmsplice is None:
        return lambda _pipe, _view: 0
    vmsplice.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint]
    vmsplice.restype = ctypes.c_ssize_t

    def lend(pipe: io.FileIO, view: memoryview) -> int:
        part = (ctypes.c_size_t * 2)(np.frombuffer(view, np.uint8).ctypes.data, len(view))
        return max(int(vmsplice(pipe.fileno(), part, 1, 0)), 0)

    return lend


def write(pipe: io.FileIO, view: memoryview) -> None:
    """The bytes must stay as they are until the child has replied."""
    while view:
        view = view[(len(view) >= LARGE and _lender()(pipe, view)) or pipe.write(view) :]
