"""What PPO and IMPALA share: a compiled policy plays in C++, and Python learns from its frames."""

import abc
import collections
import contextlib
import functools
import math
import random
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from elf import _native, gradients, run_folder, supply, training
from elf._native import Error, Game
from elf.actor_critic_config import Config, default_network
from elf.evaluation import Judge
from elf.map_network import is_map
from elf.monitor import Monitor
from elf.nn import BlockSparseLayer
from elf.opponents import Pool
from elf.rollout_games import RolloutGames, script_of
from elf.rollouts import Array, Frames, advantages

# Larger batches are taken in parts of so many frames, or numbers observed, which stay in cache.
CHUNK_FRAMES = 1152
CHUNK_NUMBERS = 4_000_000
RECENT_EPISODES = 100


class Learner(training.Learner):
    """`steps` counts the decisions that were learnt from, and `games` their finished episodes."""

    config: Config
    usual_rate: ClassVar[float]

    def __init__(self, config: Config, network: nn.Module | None) -> None:
        game = Game(config.game)
        usual = game.scripts[0] if is_map(game) and game.players > 1 and game.scripts else "self"
        self.opponent = (config.opponent or usual).lower()
        if self.opponent == "pool" and game.players == 1:
            raise Error(f"{game.name} has one player, and so no opponent")
        if script := script_of(self.opponent):
            game.against(script)  # Refuses an unknown one.
        if network is None:
            with training.seeded(config.seed):
                network = default_network(config, game)
        observations = gradients.observations_of(network, game)
        self.state_size: int = getattr(network, "state_size", 0)
        example = [torch.from_numpy(np.zeros((2, *s.shape), s.dtype)) for s in observations]
        example += [torch.zeros(2, self.state_size)] if self.state_size else []
        super().__init__(config, game, network, {}, example)
        self._flatten()
        self._small = self._weights.numel() <= gradients.SMALL_NETWORK
        self._learning_rate = config.learning_rate or self.usual_rate / (1 if self._small else 3)
        observed = sum(math.prod(spec.shape) for spec in observations)
        self._chunk = min(CHUNK_FRAMES, max(CHUNK_NUMBERS // observed, 16))
        if self.device.type == "cuda":
            self._chunk *= 64
        self.distribution = _native.Distribution(game)
        optional = {
            "legal": game.masked,
            "action": any(part.choices for part in game.actions),
            "real_action": not all(part.choices for part in game.actions),
            "state": self.state_size,
        }
        self.keys = [spec.name for spec in observations]  # What the loss reads of a frame.
        self.keys += ["step", "log_prob", *(key for key in optional if optional[key])]

        self.games = 0
        self.batches = 0
        self._waiting: collections.deque[Frames] = collections.deque()
        self.pool = Pool(config.pool_size)
        self.returns: collections.deque[float] = collections.deque(maxlen=RECENT_EPISODES)
        self._mean_square_return = 0.0
        goal = config.until_return
        self._judge = (
            None if goal is None else Judge(game.for_training() if script else game, script, goal)
        )

    def _flatten(self) -> None:
        self._weights = gradients.flatten(self.network)
        self._run = gradients.Differentiator(
            self.game, self.network, self._weights, self.current_model(), self.forward
        )
        self.optimisers["adam"] = torch.optim.Adam([self._weights], eps=1e-5, fused=True)

    def compact(self, layers: Sequence[BlockSparseLayer]) -> None:
        kept = gradients.open_elements(self.network, layers)
        state = self.optimisers["adam"].state[self._weights]
        super().compact(layers)
        self._flatten()
        self.optimisers["adam"].state[self._weights] = {
            name: value[kept] if value.dim() else value for name, value in state.items()
        }

    def restore_network(self, tensors: Mapping[str, torch.Tensor]) -> None:
        super().restore_network(tensors)
        self._flatten()  # The layouts may have changed.

    def share_done(self, monitor: Monitor) -> float:
        if not (limit := self.config.until_steps):
            return monitor.share_done
        return max(monitor.share_done, (self.steps - self._first_step) / (limit - self._first_step))

    @property
    @abc.abstractmethod
    def batch_size(self) -> int | None:
        """The players in a batch. None means all, and that the games wait for each update."""

    @abc.abstractmethod
    def update(self, frames: Frames) -> Iterator[dict[str, float]]:
        """Learns from `horizon` + 1 frames of each player, and yields after each `descend`."""

    def complete(self, frames: Frames, policy: Array, value: Array) -> None:
        """Adds `advantage` and `target` to the frames, if they depend on the current outputs."""

    @contextlib.contextmanager
    def playing(self, threads: int) -> Iterator[None]:
        take_turns = self.batch_size is None
        learning_threads = threads if take_turns else max(threads // 2, 1)
        if self.device.type == "cuda" or (self._small and self._chunk == CHUNK_FRAMES):
            learning_threads = 1  # Sharing such small products costs more than it saves.
        self._threads = threads if take_turns else max(threads - learning_threads, 1)
        self._first_step = self.steps
        self.finished = self.steps >= (self.config.until_steps or math.inf)
        seed = self.draw_seed(f"games {self.team.rank}")
        order = supply.Order(
            self.config.game, self._model, self.starter, self.playing_weights, self._threads, seed
        )
        with self.supplied(order) as self._supply, training.torch_threads(learning_threads):
            yield

    def starter(self) -> supply.Starter[Frames]:
        config = self.config
        return functools.partial(
            RolloutGames,
            game=config.game,
            opponent=self.opponent,
            opening=config.opening * config.opening_decay ** (self.games / config.num_games),
            opening_decay=config.opening_decay,
            num_games=config.num_games,
            horizon=config.horizon,
            batch_size=self.batch_size,
            keys=self.keys,
        )

    def playing_weights(self) -> supply.Weights:
        weights = {"actor": self.network.state_dict()}
        if self.opponent == "pool" and (
            past := self.pool.draw(random.Random(self.draw_seed("pool")))
        ):
            weights["opponent"] = past
        return weights

    def advance(self, monitor: Monitor) -> None:
        # Games that wait for each update are all learnt from at once.
        parts = self.team.size if self.batch_size is None else 1
        if len(self._waiting) < parts:
            self._waiting += self.team.gather(self._supply.collect(0.1, 1))
        if len(self._waiting) < parts:
            return
        frames = self._read(Frames.joined([self._waiting.popleft() for _ in range(parts)]))
        self.optimisers["adam"].param_groups[0]["lr"] = self.rate * self._learning_rate
        for figures in self.update(frames):
            monitor.record(figures)
            if self.team.any(not monitor.running):
                break
        monitor.record({"rate": self.rate})
        self.steps += int(frames["_counted"].sum())
        self.batches += 1
        if self.opponent == "pool" and self.batches % self.config.pool_interval == 0:
            self.pool.add(self.network, random.Random(self.draw_seed("replaced")))
        self._check_goals(monitor)
        self._supply.publish()

    def _read(self, frames: Frames) -> Frames:
        """Counts the episodes, marks the frames to learn from, and scales the rewards."""
        ended = frames["terminated"] | frames["truncated"]
        # The last frames are also the next batch's first, and are learnt from there.
        frames["_counted"] = ~ended
        frames["_counted"][-1] = False
        finals = ended[1:] & (frames["player"][1:] == 0)
        self.games += int(finals.sum())
        self.returns.extend(frames["episode_return"][1:][finals][-RECENT_EPISODES:].tolist())

        # Large rewards are scaled down, so that the same settings suit every game.
        sums, _ = advantages(frames, np.zeros_like(frames["reward"]), self.config.gamma, 1)
        self.require_finite("the games' reward", mean_square := float(np.square(sums).mean()))
        self._mean_square_return += (mean_square - self._mean_square_return) / (self.batches + 1)
        frames["reward"] /= max(self._mean_square_return, 1) ** 0.5
        return frames

    def descend(self, frames: Frames, clip: float = math.inf) -> dict[str, float]:
        """One step of Adam on the loss of collectors/policy_loss.h."""
        config = self.config
        share = 1 / max(int(np.count_nonzero(frames["_counted"])), 1)
        weights = share, share * config.value_weight, share * config.entropy_weight
        totals = np.zeros(3, np.float32)
        mine = frames.columns(self.team.part(frames.width))
        for chunk in mine.split(self._chunk * (frames.length if self.state_size else 1)):
            policy, value, backward = self._run(chunk)
            self.complete(chunk, policy, value)
            by_policy, by_value, sums = self.distribution.loss(chunk, policy, value, weights, clip)
            backward(by_policy, by_value)
            totals += sums
        gradient: Any = self._weights.grad
        self.team.add_up([gradient, torch.from_numpy(totals)])
        self.require_finite("the gradient", length := float(gradient.norm()))
        if length > config.max_gradient:
            gradient *= config.max_gradient / length
        self.optimisers["adam"].step()
        gradient.zero_()
        return dict(
            zip(("loss/policy", "loss/value", "entropy"), (totals * share).tolist(), strict=True)
        )

    def _check_goals(self, monitor: Monitor) -> None:
        self.finished = self.steps >= (self.config.until_steps or math.inf)
        judge = self._judge if self.team.leads else None
        if (
            judge
            and judge.is_due
            and judge.consider(
                self.current_model(),
                seed=self.draw_seed("judge"),
                threads=self._threads,
                keep_going=lambda: monitor.running,
            )
        ):
            monitor.record({"return/greedy": judge.mean_return or 0})
            self.finished |= judge.satisfied

    def status(self, monitor: Monitor) -> str:
        speed = (self.steps - self._first_step) / monitor.seconds
        monitor.record({"games/played": self.games, "games/steps_per_second": speed})
        line = f"{self.games:,} games, {self.steps:,} steps ({speed:,.0f}/s)"
        line += self._supply.status(monitor)
        if not self.returns:
            return line
        monitor.record({"return/training": (mean := statistics.fmean(self.returns))})
        return f"{line}, return {mean:.4g}"

    def result(self, seconds: float, model: Path) -> training.Result:
        mean_return = self._judge.mean_return if self._judge else None
        if mean_return is None and self.returns:
            mean_return = statistics.fmean(self.returns)
        return training.Result(seconds, self.steps, self.games, mean_return, model)

    def checkpoint(self) -> run_folder.Checkpoint:
        checkpoint = super().checkpoint()
        checkpoint.tensors["pool"] = self.pool.tensors()
        checkpoint.counters |= {
            "games": self.games,
            "batches": self.batches,
            "returns": list(self.returns),
            "mean_square_return": self._mean_square_return,
        }
        return checkpoint

    def restore(self, checkpoint: run_folder.Checkpoint) -> None:
        super().restore(checkpoint)
        counters = checkpoint.counters
        self.pool.restore(checkpoint.tensors.get("pool", {}))
        self.games, self.batches = counters["games"], counters["batches"]
        self.returns.extend(counters["returns"])
        self._mean_square_return = counters["mean_square_return"]
