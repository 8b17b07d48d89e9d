"""The games of PPO and IMPALA on one machine."""

import math
import time
from collections.abc import Sequence

import numpy as np

from elf._native import Batch, Game
from elf.context import Channel, Context
from elf.model import Model
from elf.rollouts import Frames
from elf.supply import Weights


def script_of(opponent: str) -> str | None:
    return None if opponent in ("self", "pool") else opponent


def arena(game: Game, opponent: str, opening: float, opening_decay: float) -> Game:
    """The game as the learner meets it."""
    if script := script_of(opponent):
        return game.for_training().against(
            script, opening_script=script, opening=opening, opening_decay=opening_decay
        )
    return game.shuffled() if opponent == "pool" else game


class RolloutGames:
    """Each result has `horizon` + 1 frames of `batch_size` players, with the `keys` and more.

    Without a `batch_size` it has every player, and the games then wait for new weights.
    """

    def __init__(
        self,
        model: Model,
        threads: int,
        seed: int,
        *,
        game: str,
        opponent: str,
        opening: float,
        opening_decay: float,
        num_games: int,
        horizon: int,
        batch_size: int | None,
        keys: Sequence[str],
    ) -> None:
        self._model = model
        self._pooled = opponent == "pool"
        self._lockstep = batch_size is None
        self._held: Batch | None = None
        played = arena(Game(game), opponent, opening, opening_decay)
        learners = [0] if self._pooled else range(played.players)
        players = num_games * len(learners)
        rows, collectors = batch_size or players, 1 if self._lockstep else 2
        self.backlog = collectors + math.ceil(players / rows)  # Each player may hold one more row.
        more = "reward", "terminated", "truncated", "value", "game", "player", "episode_return"
        channels = {
            "actor": Channel(256, model=model, players=learners),
            "train": Channel(
                rows,
                [*keys, *more],
                history=horizon + 1,
                overlap=1,
                players=learners,
                lockstep=self._lockstep,
                collectors=collectors,
            ),
        }
        if self._pooled:
            channels["opponent"] = Channel(256, model=model, players=range(1, played.players))
        # Each device has batches of its own, and one batch must hold every player.
        devices = model.devices[:1] if self._lockstep else model.devices
        self._context = Context(
            played,
            num_games,
            channels,
            devices=devices,
            threads=threads,
            seed=seed,
            tensors="numpy",
        )

    def set_weights(self, weights: Weights) -> None:
        models = {role: self._model.with_weights(state) for role, state in weights.items()}
        self._context.set_model("actor", models["actor"])
        if self._pooled:
            self._context.set_model("opponent", models.get("opponent", models["actor"]))
        if self._held is not None:
            self._held.reply()
            self._held = None

    def take(self, seconds: float, most: int) -> list[Frames]:
        deadline = time.monotonic() + seconds
        results: list[Frames] = []
        while len(results) < most and self._held is None:
            if (batch := self._context.next(max(deadline - time.monotonic(), 0))) is None:
                break
            # A copy, in an order that does not depend on which thread came first.
            order = np.lexsort((batch["player"][0], batch["game"][0]))
            results.append(Frames({key: batch[key] for key in batch.keys()}).take(order))  # noqa: SIM118
            if self._lockstep:
                self._held = batch
            else:
                batch.reply()
        return results

    def close(self) -> None:
        self._context.close()
