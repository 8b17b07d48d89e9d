"""What the overview measures: each feature, small and large, through each interface that has it."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from program import ELF

WORKLOADS = Path(__file__).parents[2] / "build/release/bin/elf_workloads"
NETWORKS = {"mlp-12-48-48-5": 3, "mlp-200-512-512-20": 700, "tower-2-48-7": 3, "tower-5-160-11": 40}
SELF_PLAY = {"connect4:rows=5": 200, "go:size=11": 2}
RECORDS = 1000, 10_000, 100_000


@dataclasses.dataclass(frozen=True)
class Measure:
    """A command, and its rate from the JSON that it prints last and the seconds that it took."""

    words: tuple[object, ...]
    rate: Callable[[Any, float], float] = lambda printed, _: printed


@dataclasses.dataclass(frozen=True)
class Feature:
    name: str
    input: str
    ours: dict[str, Measure]  # By interface.
    peer: tuple[str, Measure] | None = None


def cpp(*words: object) -> Measure:
    return Measure((WORKLOADS, *words))


def python(name: str, *arguments: object) -> Measure:
    return Measure((sys.executable, "-m", "overview.workloads", name, json.dumps(arguments)))


def cli(line: str, key: str | Callable[[Any, float], float]) -> Measure:
    """`key` names a rate, or a count to be divided by the command's own `seconds`."""

    def named(result: Any, _: float) -> float:
        return float(result[key] / result.get("seconds", 1))

    return Measure((ELF, *line.split(), "--json"), key if callable(key) else named)


def once(items: int = 1) -> Callable[[Any, float], float]:
    """The rate of a command that does so much in all, with its starting up."""
    return lambda _, seconds: items / seconds


def preparations() -> Iterator[Measure]:
    yield python("prepare", list(NETWORKS), list(SELF_PLAY))
    for games in RECORDS:
        yield cli(f"match othello random random --games {games} --out {games}.jsonl", "games")


def games() -> Iterator[Feature]:
    for count in (5, 20_000):
        ours = {"C++": cpp("step_envs", count), "Python": python("step_envs", count)}
        peer = "Gymnasium", python("step_gymnasium", count)
        yield Feature("Vector env steps", f"{count:,} CartPoles", ours, peer)
    bench = "--threads 1 --seconds 0.3"
    for count, rows in ((24, 24), (6000, 500)):
        line = f"bench cartpole --games {count} --batch-size {rows} {bench}"
        ours = {
            "CLI": cli(line, "round_trips_per_second"),
            "Python": python("collect", count, rows),
        }
        yield Feature("Collector round trips", f"{count:,} CartPoles, batches of {rows}", ours)
    for game in ("go:size=7", "go:size=17"):
        ours = {"CLI": cli(f"bench {game} --games 8 {bench}", "playout_moves_per_second")}
        peer = "OpenSpiel", python("random_open_spiel", game)
        yield Feature("Random moves", f"`{game}`", ours, peer)
    for game in ("capture_the_flag", "minirts:frame_skip=7", "tower_defense"):
        ours = {"CLI": cli(f"bench {game} --games 8 {bench}", "observed_ticks_per_second")}
        yield Feature("Real-time ticks", f"`{game}`", ours)
    for count in RECORDS:
        ours = {"CLI": cli(f"replay {count}.jsonl", lambda result, took: result["games"] / took)}
        yield Feature("Records replayed", f"{count:,} games of Othello", ours)


def searches() -> Iterator[Feature]:
    def playing(game: str, agent: str, simulations: int, count: int) -> dict[str, Measure]:
        line = f"selfplay {game} --model {agent} --simulations {simulations} --games {count}"
        return {
            "C++": cpp("play_itself", game, agent, simulations, count),
            "CLI": cli(f"{line} --threads 1", "simulations"),
        }

    for game, count in (("connect4", 300), ("go:size=9", 12)):
        ours = playing(game, "uniform", 800, count)
        yield Feature("Simulations, `uniform`", f"`{game}`, 800 a move", ours)
    for game, simulations, count in (("go:size=6", 30, 200), ("connect4", 20_000, 5)):
        ours = playing(game, "rollout", simulations, count)
        peer = "OpenSpiel", python("search_open_spiel", game, simulations)
        yield Feature("Simulations, `rollout`", f"`{game}`, {simulations:,} a move", ours, peer)
    for game, count in SELF_PLAY.items():
        ours = playing(game, f"model-{game}", 16, count)
        yield Feature("Simulations, default network", f"`{game}`, 16 a move", ours)
        line = f"analyze {game} --model model-{game} --simulations 0"
        ours = {"CLI": cli(line, once())}
        yield Feature("Starts of `analyze`, to its move", f"`{game}`", ours)
        line = f"selfplay {game} --model model-{game} --simulations 2 --games 1 --threads 1"
        ours = {"CLI": cli(line, once())}
        yield Feature("Starts of `selfplay`, to a game's end", f"`{game}`, 2 a move", ours)


def growth() -> Iterator[Feature]:
    """Each job, and ten times as much. Equal rates mean that time grows with the job."""
    for count in (20_000, 200_000):
        line = f"selfplay connect4 --model uniform --simulations 8 --games {count} --threads 1"
        ours = {"CLI": cli(f"{line} --out played-{count}.jsonl", "games")}
        yield Feature("Games played and recorded", f"{count:,} of `connect4`, 8 a move", ours)
    for count in (100_000, 1_000_000):
        line = f"bench cartpole --games {count} --batch-size 1000 --threads 1 --seconds 0.3"
        ours = {"CLI": cli(line, "round_trips_per_second")}
        yield Feature("Round trips of many games", f"{count:,} CartPoles at once", ours)
    for count in (30_000, 300_000):  # Many more would fill the tree, and so end the search.
        line = f"analyze go:size=9 --model uniform --simulations {count} --threads 1"
        ours = {"CLI": cli(line, once(count))}
        yield Feature("Simulations of one search", f"`go:size=9`, {count:,}", ours)


def networks() -> Iterator[Feature]:
    for rows, width in ((12, 384), (700, 1536)):
        sizes = rows, width
        ours = {"C++": cpp("multiply_rows", *sizes), "Python": python("multiply_rows", *sizes)}
        peer = "Dense PyTorch", python("multiply_rows", *sizes, True)
        yield Feature("Sparse linear rows", f"{rows} × {width:,}² at 25%", ours, peer)
    for name, rows in NETWORKS.items():
        ours = {
            "C++": cpp("run_model", name, rows),
            "CLI": cli(
                f"inspect {name} --batch-size {rows}",
                lambda result, _: result["batch_size"] / result["segments"][0]["run_seconds"],
            ),
            "Python": python("run_model", name, rows),
        }
        peer = "ONNX Runtime", python("run_onnx_runtime", name, rows)
        yield Feature("Compiled rows", f"`{name}`, batch {rows}", ours, peer)


def trainers() -> Iterator[Feature]:
    def training(algorithm: str, game: str, **settings: Any) -> dict[str, Measure]:
        settings["minutes"] = 0.05
        options = " ".join(f"--{key.replace('_', '-')} {settings[key]}" for key in settings)
        line = f"train {game} --algo {algorithm} {options} --threads 1 --quiet"
        return {
            "CLI": cli(f"{line} --out {algorithm}-{game}-{settings.get('num_games')}", "steps"),
            "Python": python("train", algorithm, game, settings),
        }

    for sizes in ((2, 48, 7, 8), (3, 160, 11, 24)):
        label = "`tower-{}-{}-{}`, batch {}".format(*sizes)
        peer = "PyTorch", python("train_tower", *sizes, True)
        yield Feature("Training samples", label, {"Python": python("train_tower", *sizes)}, peer)
    for count in (6, 500):
        ours = training("ppo", "cartpole", num_games=count)
        peer = "Stable-Baselines3", python("train_stable_baselines", count)
        yield Feature("PPO steps", f"{count} CartPoles", ours, peer)
    yield Feature("IMPALA steps", "`cartpole`", training("impala", "cartpole"))
    yield Feature("AlphaZero gradient steps", "`connect4`", training("alphazero", "connect4"))


def all_features() -> list[Feature]:
    return [*games(), *searches(), *growth(), *networks(), *trainers()]
