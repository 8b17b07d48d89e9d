"""Millions of CartPole steps/s through each vector environment, on one core, at random."""

import argparse
import time
from importlib import import_module
from typing import Any

import numpy as np
from peers import Contest
from timing import print_header, print_row


def rate(envs: Any, count: int, dtype: str) -> float:
    """The best of five half seconds. Each peer gets the dtype that is least work for it."""
    actions = list(np.random.default_rng(0).integers(0, 2, (max(2**16 // count, 61), count)))
    actions = [row.astype(dtype) for row in actions]
    envs.reset()
    rates = []
    for _ in range(5):
        start, steps = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < 0.5:
            for row in actions:
                envs.step(row)
            steps += len(actions) * count
        rates.append(steps / seconds)
    return max(rates)


def ours(count: int) -> float:
    return rate(import_module("elf").make_vec("cartpole", count, threads=1), count, "int64")


def gymnasium(count: int) -> float:
    envs = import_module("gymnasium").make_vec("CartPole-v1", count, "vector_entry_point")
    return rate(envs, count, "int64")


def envpool(count: int) -> float:
    envs = import_module("envpool").make_gymnasium("CartPole-v1", num_envs=count, num_threads=1)
    return rate(envs, count, "int32")


def pufferlib(count: int) -> float:
    # By default it also gathers statistics at every step, which the others do not.
    module = import_module("pufferlib.ocean.cartpole.cartpole")
    return rate(module.Cartpole(num_envs=count, report_interval=2**30), count, "float32")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, nargs="+", default=[1, 16, 1024, 65536])
    contenders = {"elf": ours, "gymnasium": gymnasium, "envpool": envpool, "pufferlib": pufferlib}
    contest = Contest(parser, contenders)
    print_header("Envs", *contenders)
    for count in contest.options.envs:
        own, *others = (contest.run(name, count) for name in contenders)
        cells = [f"{other / 1e6:.3g} ({own / other:.1f}×)" if other else "" for other in others]
        print_row([f"{count:,}", f"{own / 1e6:.3g}", *cells])


if __name__ == "__main__":
    main()
