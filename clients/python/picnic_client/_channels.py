"""A channel for each credential, which lasts until its last call has ended."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ._following import ProfileFile
from ._profile import Profile

C = TypeVar("C")


@dataclass(eq=False)
class Link(Generic[C]):
    channel: C
    profile: Profile | None
    calls: int = 0


class Channels(Generic[C]):
    """The client closes the channels that this gives up, since asyncio must await that."""

    def __init__(self, file: ProfileFile | None, connect: Callable[[Profile | None], C]) -> None:
        self._file, self._connect = file, connect
        self._lock, self._is_closed = threading.Lock(), False
        profile = file.profile if file else None
        self._current = Link(connect(profile), profile)
        self._replaced: list[Link[C]] = []

    def take(self) -> Link[C]:
        """Gives the link for one attempt, which must be given back."""
        if self._file:
            self._file.look_if_due()
        with self._lock:
            profile = self._file.profile if self._file else None
            # The server knows a caller by the certificate that opened the connection.
            if profile is not self._current.profile and not self._is_closed:
                link = Link(self._connect(profile), profile)
                self._replaced.append(self._current)
                self._current = link
            self._current.calls += 1
            return self._current

    def give_back(self, link: Link[C]) -> list[C]:
        """Gives the channels that no call uses any more, to be closed."""
        with self._lock:
            link.calls -= 1
            unused = [old.channel for old in self._replaced if not old.calls]
            self._replaced = [old for old in self._replaced if old.calls]
            return unused

    def give_up(self) -> list[C]:
        """Gives every channel, to be closed, and makes no more."""
        with self._lock:
            links, self._replaced, self._is_closed = [self._current, *self._replaced], [], True
            return [link.channel for link in links]
