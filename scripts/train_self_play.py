"""IMPALA against a pool of its own past versions, judged against a script."""

from pathlib import Path

import elf

config = elf.impala.Config(
    "connect4", out=Path("runs/pool"), until_steps=500_000, opponent="pool", hidden=128
)
model = elf.load(elf.impala.train(config).model)
for opponent in ("random", "simple"):
    returns = elf.evaluate("connect4", model, episodes=1000, opponent=opponent)
    print(f"Mean return: {returns.mean():+.2f} against {opponent}")
