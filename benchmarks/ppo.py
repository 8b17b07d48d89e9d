"""PPO on CartPole, on one core: the time to a return of 475, and steps/s on equal work."""

import argparse
import statistics
import sys
import tempfile
import time
import types
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from peers import Contest
from torch import Tensor, nn

GOAL = 475
# PufferLib's own settings for CartPole, but for its LSTM.
GAMES, HORIZON, MINIBATCH, HIDDEN, BATCHES = 4096, 64, 32768, 128, 10


def time_to_goal(algorithm: str, seed: int) -> tuple[float, float]:
    """Seconds of training, and the mean return over 100 episodes that it has not seen."""
    elf = import_module("elf")
    trainer = getattr(elf, algorithm)
    with tempfile.TemporaryDirectory() as out:
        result = trainer.train(
            trainer.Config("cartpole", 1, Path(out), seed, threads=1, until_return=GOAL)
        )
        returns = elf.evaluate("cartpole", elf.load(result.model), seed=10**9 + seed)
    return result.seconds, float(returns.mean())


def sb3_time_to_goal(seed: int) -> tuple[float, float]:
    """With its defaults. It is judged after each update, and the judging is not timed."""
    model = import_module("stable_baselines3").PPO("MlpPolicy", "CartPole-v1", seed=seed)
    evaluate = import_module("stable_baselines3.common.evaluation").evaluate_policy
    envs = import_module("stable_baselines3.common.env_util").make_vec_env("CartPole-v1", 100, seed)
    seconds, mean = 0.0, 0.0
    while mean < GOAL:
        start = time.perf_counter()
        model.learn(model.n_steps, reset_num_timesteps=False)
        seconds += time.perf_counter() - start
        mean = float(evaluate(model, envs, 100)[0])
    return seconds, mean


class Network(nn.Module):
    """The shape of PufferLib's default policy."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, HIDDEN), nn.GELU())
        self.policy, self.value = nn.Linear(HIDDEN, 2), nn.Linear(HIDDEN, 1)

    def forward(self, pole: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(pole)
        return self.policy(features), self.value(features)


def steps_per_second() -> float:
    ppo = import_module("elf.ppo")
    with tempfile.TemporaryDirectory() as out:
        config = ppo.Config(
            "cartpole",
            out=Path(out),
            threads=1,
            until_steps=BATCHES * GAMES * HORIZON,
            num_games=GAMES,
            horizon=HORIZON,
            minibatch=MINIBATCH,
            epochs=1,
        )
        result = ppo.train(config, Network())
    return float(result.steps / result.seconds)


def pufferlib_steps_per_second() -> float:
    # Its sweeps need a package that the newest torch breaks, and training does not use them.
    sys.modules["pufferlib.sweep"] = types.ModuleType("sweep")
    pufferl: Any = import_module("pufferlib.pufferl")
    pufferl.ADVANTAGE_CUDA = False
    sys.argv = sys.argv[:1]
    config = pufferl.load_config("puffer_cartpole")["train"]
    config.update(env="cartpole", device="cpu", optimizer="adam", use_rnn=False)
    envs = import_module("pufferlib.ocean.cartpole.cartpole").Cartpole(GAMES, report_interval=128)
    trainer = pufferl.PuffeRL(config, envs, import_module("pufferlib.models").Default(envs, HIDDEN))
    assert (config["batch_size"], config["minibatch_size"]) == (GAMES * HORIZON, MINIBATCH)
    times = []
    for _ in range(BATCHES + 1):  # The first is a warm-up.
        trainer.evaluate()
        trainer.train()
        times.append(time.perf_counter())
    return BATCHES * GAMES * HORIZON / (times[-1] - times[0])


def main() -> None:
    torch.set_num_threads(1)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2, 3, 4])
    contest = Contest(
        parser,
        {
            "ppo": lambda seed: time_to_goal("ppo", seed),
            "impala": lambda seed: time_to_goal("impala", seed),
            "stable-baselines3": sb3_time_to_goal,
            "elf": steps_per_second,
            "pufferlib": pufferlib_steps_per_second,
        },
    )
    for name in ("ppo", "impala", "stable-baselines3"):
        runs = [contest.run(name, seed) for seed in contest.options.seeds]
        if runs and all(runs):
            each = ", ".join(f"{seconds:.2f} s ({mean:.0f})" for seconds, mean in runs)
            print(f"{name}: median {statistics.median(run[0] for run in runs):.2f} s; {each}")
    for name in ("elf", "pufferlib"):
        if rate := contest.run(name):
            print(f"{name}: {rate:,.0f} steps/s")


if __name__ == "__main__":
    main()
