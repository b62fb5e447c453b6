"""The child process that does all the mathematics. internal/python describes its messages."""

import atexit
import io
import json
import math
import os
import struct
import subprocess
import threading
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from . import _pipes

BINARY = str(Path(__file__).parent / "bin" / ("kernflow.exe" if os.name == "nt" else "kernflow"))

Reply = dict[str, Any]


class KernflowError(ValueError):
    """kernflow refused the data or a parameter, or could not do the job."""


class KernflowWarning(UserWarning):
    """A guess that kernflow made, or a doubtful result."""


class NeedsTableError(Exception):
    """The child cannot take these rows as a matrix."""


class _Child:
    def __init__(self) -> None:
        # In a session of its own it gets no Ctrl-C from the terminal. It ends when its input does.
        self.process = subprocess.Popen(
            [BINARY, "session"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True
        )
        self.requests, self.replies = cast(io.FileIO, self.process.stdin), cast(io.FileIO, self.process.stdout)
        _pipes.enlarge(self.requests)
        _pipes.enlarge(self.replies)

    def exchange(self, request: Mapping[str, object], blobs: Mapping[str, Any]) -> Reply:
        import numpy as np  # the command has no need of it

        views = [memoryview(blob).cast("B") for blob in blobs.values()]
        sizes = [{"name": name, "size": len(view)} for name, view in zip(blobs, views, strict=True)]
        header = json.dumps({**request, "blobs": sizes}).encode()
        views.insert(0, memoryview(struct.pack("<I", len(header)) + header))
        if sum(map(len, views)) < _pipes.LARGE:  # each write may wake the child
            views = [memoryview(b"".join(views))]
        for view in views:
            _pipes.write(self.requests, view)
        size = int.from_bytes(self.fill(bytearray(4)), "little")
        reply: Reply = json.loads(self.fill(bytearray(size)).decode())
        # NumPy's memory is not cleared first, and comes in huge pages.
        reply["blobs"] = {blob["name"]: self.fill(np.empty(blob["size"], np.uint8)) for blob in reply["blobs"]}
        return reply

    def fill(self, data: Any) -> Any:  # noqa: ANN401
        view = memoryview(data)
        while view:
            if not (count := self.replies.readinto(view)):
                raise BrokenPipeError
            view = view[count:]
        return data

    def close_pipes(self) -> None:
        self.requests.close()
        self.replies.close()


_child: _Child | None = None
_lock = threading.Lock()


@atexit.register
def _stop() -> int | None:
    global _child
    child, _child = _child, None
    if child is None:
        return None
    child.process.kill()
    child.close_pipes()
    return child.process.wait()


def _forget() -> None:
    """A forked process starts its own child, and must not keep its parent's alive."""
    global _child, _lock
    if _child is not None:
        _child.close_pipes()
        _child.process.returncode = 0  # it is not ours to wait for
    _child, _lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)


def _exchange(request: Mapping[str, object], blobs: Mapping[str, Any]) -> Reply:
    global _child
    with _lock:
        if _child is None or _child.process.poll() is not None:
            _stop()
            _child = _Child()
        try:
            return _child.exchange(request, blobs)
        except BrokenPipeError:
            raise KernflowError(f"kernflow's process died with status {_stop()}, perhaps for lack of memory") from None
        except BaseException:  # as on Ctrl-C, when it is still at work
            _stop()
            raise


def _plain(value: object) -> object:
    """Returns a value that JSON can hold."""
    if type(value) is str:
        return value
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays, and pandas' Index
        value = value.tolist()
    if isinstance(value, list | tuple | set | range):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def call(
    do: str,
    settings: Mapping[str, object],
    blobs: Mapping[str, Any],
    *,
    model: Callable[[], bytes] | None = None,
    stacklevel: int = 4,
    **fields: object,
) -> Reply:
    """Sends a request, and the model only if the child no longer has it. None, False and [] leave a setting out."""
    plain = {key.replace("_", "-"): _plain(value) for key, value in settings.items() if value is not None}
    given = {key: value for key, value in plain.items() if value is not None and value is not False and value != []}
    request = {"do": do, "settings": given, **fields}
    reply = _exchange(request, blobs)
    if model is not None and reply.get("error") == "send the model":
        reply = _exchange(request, {**blobs, "model": model()})
    if reply.get("error") == "send the table":
        raise NeedsTableError
    for notice in reply.get("notices", ()):
        warnings.warn(notice, KernflowWarning, stacklevel=stacklevel)
    if "error" in reply:
        raise KernflowError(reply["error"])
    return reply
