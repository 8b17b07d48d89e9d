"""Times calls, and prints tables."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median


def median_seconds(
    calls: Sequence[Callable[[], object]], rounds: int = 15, spell: float = 0.002
) -> list[float]:
    """Takes turns, so that a slow spell of the machine falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, seconds in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()  # Warms the caches, unless it is too long for them to matter.
            count, elapsed = 1, time.perf_counter() - start
            if elapsed < 0.1 or not seconds:
                count, start = 0, time.perf_counter()
                while (elapsed := time.perf_counter() - start) < spell or not count:
                    call()
                    count += 1
            seconds.append(elapsed / count)
    return [median(seconds) for seconds in times]


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*columns: str) -> None:
    print()
    print_row(columns)
    print("|---" * len(columns) + "|")
