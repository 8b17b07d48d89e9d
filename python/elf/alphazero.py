"""AlphaZero: C++ threads play games on the newest weights while this thread learns from them."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from torch import nn

from elf import _native, positions, run_folder, supply, training
from elf._native import Error, Game
from elf.board_networks import plays_on_cells
from elf.ladder import Ladder
from elf.monitor import Monitor
from elf.self_play import Finished, SelfPlay
from elf.training_config import BY_GAME


@dataclasses.dataclass(frozen=True)
class Config(positions.Config):
    """Train an agent by self-play with search. The same command resumes a run."""

    POSITIVE = (*positions.Config.POSITIVE, "window", "max_window", "max_reuse", "update_steps")
    SHARES = (
        *positions.Config.SHARES,
        "played_out_share",
        "mistaken_share",
        "gate",
        "search_value_share",
    )
    ON_RAY = True

    simulations: int = BY_GAME
    """For each move."""
    root: Literal["gumbel", "puct"] = "gumbel"
    """How moves are chosen at the root of the search."""
    exploration: float = 1.5
    """PUCT's constant."""
    considered_moves: int = 16
    """How many moves enter the first round of a Gumbel search."""
    value_scale: float = BY_GAME
    """How far a Gumbel search moves the policy towards better values."""
    opening_moves: int = BY_GAME
    """Each game opens with up to this many random moves, which are not learnt from."""
    fast_share: float = 0.0
    """The share of moves that get a short search, and are not learnt from."""
    fast_simulations: int = 8
    """For a short search."""
    played_out_share: float = BY_GAME
    """The share of games that nobody may resign. They set the threshold for the others."""
    mistaken_share: float = 0.02
    """The most of those games that the threshold would have wrongly given up."""
    gate: float = 0.0
    """The score against the champion that new weights need before the games get them."""

    search_value_share: float = BY_GAME
    """A value target is this share of the search's value, and the rest the next target."""
    window: int = BY_GAME
    """Batches come from this many of the newest positions, and more as the run goes on."""
    window_growth: float = 0.2
    """The window also takes this share of all positions so far."""
    max_window: int = BY_GAME
    """The most positions kept."""
    max_reuse: float = 8.0
    """Learning waits for games when positions have been drawn this often on average."""
    update_steps: int = 16
    """The games get new weights after this many steps."""

    def defaults(self, game: Game) -> dict[str, Any]:
        cells = plays_on_cells(game)
        return super().defaults(game) | {
            "simulations": 24 if cells else 32,
            "value_scale": 0.2 if cells else 0.3,
            "opening_moves": 6 if cells else 20,
            "played_out_share": 0.25 if cells else 1.0,
            "search_value_share": 0.05 if cells else 0.2,
            "window": 64_000 if self.learns_on_gpu else 8000,
            "max_window": min(2_000_000, 60_000_000 // game.moves),
        }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fast_share >= 1:
            raise Error(f"fast_share must be below 1, not {self.fast_share}")


def train(config: Config, network: nn.Module | None = None) -> training.Result:
    """Trains for `config.minutes`, and keeps the model file in `config.out` current.

    `network` takes the game's observations, in their own dtypes, and returns move logits and a
    value from -1 to 1: as a pair, or under the keys "policy" and "value". Any output that is named
    after one of the game's targets learns that target.
    """
    return training.run(Learner(config, network))


class Learner(positions.Learner):
    config: Config
    algorithm = "alphazero"

    def __init__(self, config: Config, network: nn.Module | None) -> None:
        super().__init__(config, network)
        if config.gate and self.game.players != 2:
            raise Error(f"gate needs a game for two players, which {self.game.name} is not")
        self.replay = _native.ReplayBuffer(self.game.for_training(), config.max_window)
        self._search = self._settings("root", "exploration", "considered_moves", "value_scale")
        search = _native.SearchOptions(**self._search)
        self.ladder = Ladder(self.game, self.network, search, config.gate)
        self._evaluations = 0  # In this call.

    def _settings(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self.config, name) for name in names}

    @contextlib.contextmanager
    def playing(self, threads: int) -> Iterator[None]:
        learning_threads = min(max(threads // 2, 1), 4)  # Small batches gain nothing from more.
        if self.device.type == "cuda":
            learning_threads = 1
        playing_threads = max(threads - learning_threads, 1)
        # A resumed run plays none of its games again.
        seed = self.draw_seed(f"games {self.team.rank} {self.replay.totals().games}")
        order = supply.Order(
            self.config.game, self._model, self.starter, self.playing_weights, playing_threads, seed
        )
        with self.supplied(order) as self._supply, training.torch_threads(learning_threads):
            try:
                yield
            finally:
                self.ladder.stop()

    def starter(self) -> supply.Starter[Finished]:
        config = self.config
        resigns = config.played_out_share < 1 and self.game.players == 2
        return functools.partial(
            SelfPlay,
            game=config.game,
            search=self._search,
            options=self._settings(
                "simulations", "opening_moves", "fast_share", "fast_simulations"
            ),
            resignation=(config.played_out_share, config.mistaken_share) if resigns else None,
            search_value_share=config.search_value_share,
        )

    def playing_weights(self) -> supply.Weights:
        return {"actor": self.ladder.champion if self.config.gate else self.network.state_dict()}

    def advance(self, monitor: Monitor) -> None:
        seconds = 0 if self.has_fresh_positions() else 0.01
        for finished in self.team.gather(self._supply.collect(seconds, sys.maxsize)):
            self.absorb(finished, monitor)
        if self.has_fresh_positions():
            monitor.record(self.step(self.replay, self.window()))
            if self.steps % self.config.update_steps == 0 and not self.config.gate:
                self._supply.publish()
        if self.game.players == 2:
            self._climb(monitor)

    def absorb(self, finished: Finished, monitor: Monitor) -> None:
        self.replay.add(finished.positions, finished.totals)
        self._evaluations += finished.evaluations
        if finished.resign_below is not None:
            monitor.record({"games/resign_below": finished.resign_below})

    def _climb(self, monitor: Monitor) -> None:
        if rated := self.team.leads and self.ladder.advance(self._model, self.draw_seed("match")):
            monitor.record({"elo": self.ladder.elo or 0})
        if self.config.gate and self.team.any(rated):
            self.ladder.champion = self.team.follow(self.ladder.champion)
            self._supply.publish()

    def window(self) -> int:
        growth = int(self.config.window_growth * self.replay.totals().positions)
        return min(self.config.window + growth, self.config.max_window)

    def has_fresh_positions(self) -> bool:
        stored = self.replay.totals().positions
        return self.samples + self.config.batch_size <= self.config.max_reuse * stored

    def status(self, monitor: Monitor) -> str:
        totals = self.replay.totals()
        speed = self._evaluations / monitor.seconds
        monitor.record(
            {
                "games/played": totals.games,
                "games/positions": totals.positions,
                "games/evaluations_per_second": speed,
            }
        )
        elo = "" if self.ladder.elo is None else f", Elo {self.ladder.elo:+.0f}"
        return f"{totals.games:,} games, {self.steps:,} steps{elo}{self._supply.status(monitor)}"

    def result(self, seconds: float, model: Path) -> training.Result:
        totals = self.replay.totals()
        mean_return = totals.first_player_return / totals.games if totals.games else None
        return training.Result(seconds, self.steps, totals.games, mean_return, model)

    def checkpoint(self) -> run_folder.Checkpoint:
        checkpoint, totals = super().checkpoint(), self.replay.totals()
        checkpoint.tensors["replay"] = positions.tensors(self.replay.newest(self.window()))
        checkpoint.tensors["champion"] = self.ladder.champion
        checkpoint.counters |= {
            "positions": totals.positions,
            "games": totals.games,
            "first_player_return": totals.first_player_return,
            "champion_elo": self.ladder.champion_elo,
        }
        return checkpoint

    def restore(self, checkpoint: run_folder.Checkpoint) -> None:
        super().restore(checkpoint)
        self.ladder.champion = checkpoint.tensors["champion"]
        self.ladder.champion_elo = checkpoint.counters["champion_elo"]
        self.restore_positions(checkpoint)

    def restore_positions(self, checkpoint: run_folder.Checkpoint) -> None:
        counters, stored = checkpoint.counters, checkpoint.tensors["replay"]
        totals = _native.Totals(
            counters["positions"], counters["games"], counters["first_player_return"]
        )
        self.replay.add({name: tensor.numpy() for name, tensor in stored.items()}, totals)
