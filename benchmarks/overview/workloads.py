"""Does one piece of work from Python, on one thread, and prints its rate: NAME ARGUMENT...

Each imports only what it needs, so that its peak memory is its own.
"""

import itertools
import json
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from timing import median_seconds

from overview.names import OPEN_SPIEL


def rate_of(items: int, work: Callable[[], object]) -> float:
    return items / median_seconds([work], 5, 0.1)[0]


def stepping(envs: Any, count: int) -> float:
    actions = itertools.cycle(list(np.random.default_rng(0).integers(0, 2, (61, count))))
    envs.reset(seed=0)
    return rate_of(count, lambda: envs.step(next(actions)))


def step_envs(count: int) -> float:
    return stepping(import_module("elf").make_vec("cartpole", count, threads=1), count)


def step_gymnasium(count: int) -> float:
    envs = import_module("gymnasium").make_vec("CartPole-v1", count, "vector_entry_point")
    return stepping(envs, count)


def collect(games: int, batch_size: int) -> float:
    elf = import_module("elf")
    actions = np.random.default_rng(0).integers(0, 2, batch_size + 61, np.int32)
    starts = itertools.cycle(range(61))
    channels = {"actor": elf.Channel(batch_size, replies=["action"])}
    with elf.Context("cartpole", games, channels, threads=1) as context:

        def answer() -> None:
            batch = context.next()
            batch.reply(action=actions[(start := next(starts)) : start + batch.size])

        rate_of(1, answer)
        return float(context.counters().channels["actor"].rate)


def random_open_spiel(game: str) -> float:
    random_play = import_module("random_play")
    theirs = import_module("pyspiel").load_game(OPEN_SPIEL[game])
    length = np.mean([random_play.length_of_a_game(theirs) for _ in range(100)])
    return float(random_play.peers_rate(theirs, length))


def search_open_spiel(game: str, simulations: int) -> float:
    """Whole games of UCT with one playout a leaf. It does all its simulations at each move."""
    pyspiel = import_module("pyspiel")
    theirs = pyspiel.load_game(OPEN_SPIEL[game])
    evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
    search = pyspiel.MCTSBot(theirs, evaluator, 1.4, simulations, 1000, False, 0, False)
    start, moves = time.perf_counter(), 0
    while time.perf_counter() - start < 1:
        state = theirs.new_initial_state()
        while not state.is_terminal():
            state.apply_action(search.step(state))
            moves += 1
    return moves * simulations / (time.perf_counter() - start)


def multiply_rows(rows: int, features: int, dense: bool = False) -> float:
    torch = import_module("torch")
    layer = import_module("elf.nn").BlockSparseLinear(features, features, False, density=0.25)
    layer, x = layer.to_dense() if dense else layer, torch.randn(rows, features)
    with torch.inference_mode():
        return rate_of(rows, lambda: layer(x))


def train_tower(blocks: int, channels: int, side: int, rows: int, dense: bool = False) -> float:
    torch, layers = import_module("torch"), import_module("layers")
    make = layers.PlainBlock if dense else import_module("elf.networks").ResidualBlock
    tower = torch.nn.Sequential(*(make(channels) for _ in range(blocks)))
    x = torch.randn(rows, channels, side, side).to(memory_format=torch.channels_last)
    tower = tower.to(memory_format=torch.channels_last) if dense else tower
    return rate_of(rows, layers.stepper(tower, x))


def network(name: str) -> tuple[Any, list[int]]:
    """A module of torch.nn's layers, and the shape of a row, from "tower-2-48-7" or "mlp-9-8-1"."""
    kind, *words = name.split("-")
    sizes = [int(word) for word in words]
    if kind == "mlp":
        return import_module("zoo").perceptron(*sizes).eval(), sizes[:1]
    tower = import_module("tower")
    blocks, channels, side = sizes
    return tower.as_dense(tower.make_tower(blocks, channels, 1)), [channels, side, side]


def prepare(names: list[str], games: list[str]) -> int:
    """Writes a model file for each network, and each game's default network."""
    torch, elf = import_module("torch"), import_module("elf")
    for name in names:
        module, shape = network(name)
        elf.compile(module, torch.randn(2, *shape)).save(name)
    for game in games:
        module = import_module("elf.positions").default_network(
            elf.alphazero.Config(game), elf.Game(game)
        )
        example = [*map(torch.from_numpy, elf.Game(game).observe([""]).values())]
        elf.compile(module.eval(), example, game=game).save(f"model-{game}")
    return len(names) + len(games)


def run_model(name: str, rows: int) -> float:
    model = import_module("elf").load(name, threads=1)
    shape = json.loads(model.native.graph)["inputs"][0]["shape"][1:]
    x = np.random.default_rng(0).standard_normal((rows, *shape), np.float32)
    return rate_of(rows, lambda: model.run(x))


def run_onnx_runtime(name: str, rows: int) -> float:
    module, shape = network(name)
    x = import_module("torch").randn(rows, *shape)
    return rate_of(rows, import_module("compiled").onnx_runtime(module, (x,), Path()))


def train(algorithm: str, game: str, settings: dict[str, Any]) -> float:
    trainer = import_module(f"elf.{algorithm}")
    with tempfile.TemporaryDirectory() as out:
        config = trainer.Config(game, out=Path(out), threads=1, quiet=True, **settings)
        result = trainer.train(config)
    return float(result.steps / result.seconds)


def train_stable_baselines(games: int) -> float:
    """With the network, horizon, epochs and minibatches of our defaults."""
    envs = import_module("stable_baselines3.common.env_util").make_vec_env("CartPole-v1", games)
    model = import_module("stable_baselines3").PPO(
        "MlpPolicy", envs, n_steps=32, n_epochs=4, batch_size=min(512, 32 * games)
    )
    return rate_of(32 * games, lambda: model.learn(32 * games, reset_num_timesteps=False))


if __name__ == "__main__":
    print(f"\n{globals()[sys.argv[1]](*json.loads(sys.argv[2]))}")
