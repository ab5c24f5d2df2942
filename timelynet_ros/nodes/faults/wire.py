"""A publisher that can be told to lose, delay or spoil its messages."""

import copy
import time
from collections import deque
from collections.abc import Callable
from typing import Any

# Takes a copy of each message, and returns what is to be sent in its place.
Tamper = Callable[[Any], list[Any]]


class Wire:
    def __init__(self, publisher: Any) -> None:
        self._publisher = publisher
        self._delayed: deque[tuple[float, Any]] = deque()
        self.tamper: Tamper | None = None
        self.delay_s = 0.0
        self.valid_s = 0.0  # When the last message passed that was intact, and no refusal.

    def publish(self, message: Any) -> None:
        if self.delay_s:
            self._delayed.append((time.monotonic() + self.delay_s, copy.deepcopy(message)))
            return
        for sent in self.tamper(copy.deepcopy(message)) if self.tamper else [message]:
            self._publisher.publish(sent)
            # A message that is about to be repeated is still intact the first time.
            if (sent is message or sent == message) and not getattr(message, "refusal", ""):
                self.valid_s = time.monotonic()

    def send_what_is_due(self) -> None:
        while self._delayed and self._delayed[0][0] <= time.monotonic():
            self._publisher.publish(self._delayed.popleft()[1])
