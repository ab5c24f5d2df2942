"""When each recorded frame is taken up."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from timelynet_ros.recordings.bags.drive import TimedFrame

LONGEST_PAUSE_S = 2.0

_BATCH_FRAMES, _BATCH_BYTES = 16, 2**24


class Release(NamedTuple):
    frame: TimedFrame
    started_s: float  # On the clock. The frame's latency counts from here.
    recording_s: float | None = None  # The same moment in the recording's time.
    waited_ms: float = 0.0  # For the frame before it to finish.
    skipped: int = 0  # Frames that this one replaced.


def back_to_back(frames: Iterator[TimedFrame], clock: Callable[[], float]) -> Iterator[Release]:
    """Frames are read a few at a time: after each inference, reading starts with cold caches."""
    if (first := next(frames, None)) is None:
        return
    size = min(_BATCH_BYTES // (first.image.data.nbytes + 1) + 1, _BATCH_FRAMES)
    frames, batch = itertools.chain([first], frames), deque[TimedFrame](maxlen=size)
    while True:
        count = 0
        # Each frame frees an old one's memory for the next. Freed all at once, it would go back
        # to the system, and have to be cleared again.
        for frame in itertools.islice(frames, size):
            batch.append(frame)
            count += 1
        if not count:
            return
        yield from (Release(frame, clock()) for frame in list(batch)[-count:])


def at_recorded_times(
    frames: Iterator[TimedFrame], clock: Callable[[], float], sleep: Callable[[float], None]
) -> Iterator[Release]:
    """As a camera would send them to a node that takes the newest. Ask again when it is free.

    The file is read while the node is idle. If that is not time enough, the recording stands
    still meanwhile, so that a slow disk neither delays a frame nor skips one.
    """
    frame = next(frames, None)
    free_s, free_on_clock_s, skipped = 0.0, clock(), 0
    for upcoming in itertools.chain(frames, [None]):
        if frame is None:
            return
        if upcoming and upcoming.recorded_s <= free_s:
            skipped += 1
        else:
            recording_s = max(frame.recorded_s, free_s)
            due_s = free_on_clock_s + min(recording_s - free_s, LONGEST_PAUSE_S)
            now_s = clock()
            started_s = max(due_s, now_s)  # So waking up late counts, as it does in a node.
            complete_s = started_s + max(frame.recorded_s - recording_s + frame.wait_s, 0.0)
            if complete_s > now_s:
                sleep(complete_s - now_s)
            waited_ms = 1e3 * (recording_s - frame.recorded_s)
            yield Release(frame, started_s, recording_s, waited_ms, skipped)
            free_on_clock_s, skipped = clock(), 0
            free_s = recording_s + free_on_clock_s - started_s
        frame = upcoming
