"""Keeps up with a profile whose file is replaced while the client runs."""

import contextlib
import threading
import time
from os import PathLike

from . import _profile
from ._errors import InvalidInputError

_SECONDS_BETWEEN_LOOKS = 1.0


class ProfileFile:
    """`profile` is the last usable credential, and a new object only when that has changed."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.profile = _profile.load(path)
        self._lock, self._last_look = threading.Lock(), time.monotonic()

    def look_if_due(self) -> None:
        # While one thread reads the file, the others go on with the credential in use.
        if self._lock.acquire(blocking=False):
            try:
                if time.monotonic() - self._last_look >= _SECONDS_BETWEEN_LOOKS:
                    self._read()
            finally:
                self._lock.release()

    def look(self) -> None:
        with self._lock:
            self._read()

    def _read(self) -> None:
        self._last_look = time.monotonic()
        # Its writer may be halfway through, and the credential in use may well still work.
        with contextlib.suppress(InvalidInputError):
            self.profile = _profile.reload(self.profile)
