"""Rows a second that go from a trivial game to Python and back."""

import argparse
import time

import numpy as np
from timing import print_header, print_row

import elf


def rate(games: int, batch_size: int, threads: int) -> float:
    channels = {"actor": elf.Channel(batch_size, replies=["action"])}
    with elf.Context("echo", games, channels, threads=threads) as context:
        end = time.monotonic() + 2
        for batch in context:
            batch.reply(action=np.bitwise_xor(batch["last"], 1))
            if time.monotonic() > end:
                break
        return context.counters().channels["actor"].rate


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_header("Games", "Batch", "One worker", "Two workers")
    for games, batch_size in ((16, 16), (1024, 128), (1024, 1024), (4096, 1024), (100_000, 4096)):
        cells = [f"{rate(games, batch_size, threads) / 1e6:.3g} million" for threads in (1, 2)]
        print_row([f"{games:,}", f"{batch_size:,}", *cells])

    start = time.monotonic()
    with elf.Context("cartpole", 100_000, {"all": elf.Channel(100_000, replies="action")}) as many:
        batch = many.next()
        assert batch is not None
        print(f"{batch.size:,} games gave their first frames in {time.monotonic() - start:.3f} s.")
        used = time.process_time()
        time.sleep(2)
        print(f"Idle for 2 s, they used {time.process_time() - used:.4f} s of CPU.")


if __name__ == "__main__":
    main()
