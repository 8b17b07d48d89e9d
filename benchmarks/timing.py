"""What the benchmarks share."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median


def median_seconds(calls: Sequence[Callable[[], object]], rounds: int = 15) -> list[float]:
    """Takes turns, so that a slow spell of the machine falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, seconds in zip(calls, times, strict=True):
            call()  # Warms the caches.
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < 0.002:
                call()
                count += 1
            seconds.append(elapsed / max(count, 1))
    return [median(seconds) for seconds in times]


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*columns: str) -> None:
    print()
    print_row(columns)
    print("|---" * len(columns) + "|")
