"""Pong steps/s with random actions, beside ale-py's own vector environment on the same cores."""

import argparse
import os
import time
from statistics import median
from typing import Any

import ale_py
import numpy as np
from timing import print_header, print_row

import elf

SECONDS = 2


def vector_rate(envs: Any) -> float:
    chance = np.random.default_rng(0)
    start, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < SECONDS:
        envs.step(chance.integers(6, size=envs.num_envs))
        steps += envs.num_envs
    return steps / seconds


def context_rate(context: elf.Context) -> float:
    chance = np.random.default_rng(0)
    start, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < SECONDS:
        batch = context.next()
        assert batch is not None
        batch.reply(action=chance.integers(6, size=batch.size))
        steps += batch.size
    time.sleep(0.1)  # Its games finish their step before the next contender starts.
    return steps / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, nargs="+", default=[8, 64])
    threads = len(os.sched_getaffinity(0))
    print_header("Games", "ale-py", "make_vec", "Context")
    for count in parser.parse_args().envs:
        theirs = ale_py.AtariVectorEnv("pong", count, num_threads=threads)
        ours = elf.make_vec("atari:pong", count)
        theirs.reset(seed=0)
        ours.reset(seed=0)
        channels = {"actor": elf.Channel(max(count // threads, 1), replies="action")}
        with elf.Context("atari:pong", count, channels) as context:
            rounds = [
                (vector_rate(theirs), vector_rate(ours), context_rate(context)) for _ in range(5)
            ]
        peer, *rates = map(median, zip(*rounds, strict=True))
        cells = [f"{rate:,.0f} ({rate / peer:.0%})" for rate in rates]
        print_row([count, f"{peer:,.0f}", *cells])


if __name__ == "__main__":
    main()
