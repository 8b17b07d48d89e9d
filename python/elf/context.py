"""Many games in the background, whose frames arrive in shared batches."""

import dataclasses
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from elf import _native
from elf._devices import Devices, TorchTensors, device_names
from elf._games import checked_seed
from elf._native import Batch, Error, Game

if TYPE_CHECKING:
    from elf.model import Model

_T = TypeVar("_T")


@dataclasses.dataclass(frozen=True)
class Key:
    """A reply of your own. `next_X` comes back as the input `X` of the player's next frame."""

    name: str
    shape: tuple[int, ...] = ()
    dtype: DTypeLike = "float32"


@dataclasses.dataclass(frozen=True)
class Channel:
    """A stream of batches. docs/collectors.md lists the keys."""

    batch_size: int
    inputs: Sequence[str] = ()
    """By default the observations, and `legal` if the game has masks."""
    replies: Sequence[str | Key] = ()
    """`action`, `real_action` and your own keys; a bare name is one float32. With none, games do
    not wait for this channel."""
    history: int = 1
    """T, the frames in a row."""
    overlap: int = 0
    """Without replies: the frames that a row shares with the player's row before."""
    timeout: float | None = None
    """A batch leaves at the latest this many seconds after its first row."""
    players: Iterable[int] | None = None
    """Whose frames it carries. By default, everyone's."""
    collectors: int | None = None
    """Batches for each device. By default, the games over the total of the batch sizes."""
    lockstep: bool = False
    """Without replies: games pause after one row for each player, until those are given back."""
    model: "Model | None" = None
    """Answers the channel in C++, with the action, `log_prob`, `value` and any `next_state`."""
    greedy: bool = False
    """Whether the model takes its likeliest action."""


@dataclasses.dataclass(frozen=True)
class ChannelCounters:
    batches: int
    rows: int
    rate: float
    """Rows a second."""
    fill: float
    """The share of the batches' rows that were used."""
    busy: float
    """Seconds that its batches spent with you, or with its model."""


@dataclasses.dataclass(frozen=True)
class Counters:
    """Totals since the start, and in `waits` what each channel is waiting for now."""

    seconds: float
    games_waited: float
    """Seconds that a worker waited for you, on average."""
    consumers_waited: float
    """Seconds that you waited for batches."""
    waits: str
    channels: dict[str, ChannelCounters]

    def __str__(self) -> str:
        lines = [
            f"{name}: {each.rate:,.0f} rows/s, batches {each.fill:.0%} full"
            for name, each in self.channels.items()
        ]
        games, consumers = self.games_waited / self.seconds, self.consumers_waited / self.seconds
        lines.append(f"games waited {games:.0%} of the time, and consumers {consumers:.0%}")
        return "\n".join(lines)


class Context:
    """Runs `num_games` games on worker threads, from now until it is closed.

    Each game plays `episodes` episodes, or without end. `threads` 0 means every available CPU.
    After `stall_seconds` without progress, a RuntimeWarning says what each channel is waiting for.
    The `devices` are by default those of the channels' model, or the CPU. With a GPU among them,
    `tensors` is by default "torch", and a batch's inputs lie on its device.
    """

    def __init__(
        self,
        game: Game | str,
        num_games: int,
        channels: Mapping[str, Channel],
        *,
        devices: "Devices | None" = None,
        threads: int = 0,
        seed: int = 0,
        episodes: int | None = None,
        tensors: Literal["numpy", "torch"] | None = None,
        stall_seconds: float = 10,
    ) -> None:
        self.game = Game(game)
        models = [channel.model for channel in channels.values() if channel.model is not None]
        if devices is None:
            devices = models[0].devices if models else "cpu"
        self.devices = device_names(devices)
        placement = _native.Placement(",".join(self.devices), "float32")
        tensors = tensors or ("torch" if any("cuda" in name for name in self.devices) else "numpy")
        if tensors not in ("numpy", "torch"):
            raise Error(f"tensors must be 'numpy' or 'torch', not {tensors!r}")
        _require_positive(episodes=episodes, stall_seconds=stall_seconds)
        self._policies = {
            name: _native.Policy(self.game, channel.model.native, channel.greedy)
            for name, channel in channels.items()
            if channel.model is not None
        }
        self._open_channels = set(channels) - set(self._policies)
        self._native = _native.Context(
            self.game,
            [self._translate(name, channel) for name, channel in channels.items()],
            num_games,
            checked_seed(seed),
            episodes or 0,
            threads,
            placement,
            stall_seconds,
            TorchTensors(self.devices) if tensors == "torch" else None,
        )
        weakref.finalize(self, self._native.close)

    def _translate(self, name: str, channel: Channel) -> _native.Channel:
        _require_positive(timeout=channel.timeout, collectors=channel.collectors)
        players = None if channel.players is None else set(channel.players)
        if players and not players <= set(range(self.game.players)):
            raise Error(f"channel '{name}': the game's players are 0 to {self.game.players - 1}")
        replies = [Key(key) if isinstance(key, str) else key for key in _listed(channel.replies)]
        return _native.Channel(
            name,
            channel.batch_size,
            _listed(channel.inputs),
            [_native.TensorSpec(key.name, np.dtype(key.dtype).name, key.shape) for key in replies],
            channel.history,
            channel.overlap,
            None if players is None else sum(1 << player for player in players),
            channel.lockstep,
            channel.timeout or 0,
            channel.collectors or 0,
            self._policies.get(name),
        )

    def next(self, timeout: float | None = None) -> Batch | None:
        """The next batch of any channel, or None if the time runs out or the games are `done`.

        You may hold several. Without a timeout, this raises where only your reply to one of them
        could bring another.
        """
        return self._native.next(timeout)

    @property
    def done(self) -> bool:
        """Whether no batch will come any more."""
        return self._native.done()

    def __iter__(self) -> Iterator[Batch]:
        """Each batch must have its reply before the next. One that takes none is given back."""
        while not self._native.closed and (batch := self._native.next(None)) is not None:
            yield batch
            batch._finish()

    def run(self, **callbacks: Callable[[Batch], object]) -> None:
        """Calls each channel's callback on its batches, until the games end or one calls `close`.

        Any exception closes the context.
        """
        if set(callbacks) != self._open_channels:
            wanted, given = sorted(self._open_channels), sorted(callbacks)
            raise Error(f"the callbacks must be for the channels {wanted}, not for {given}")
        with self:
            for batch in self:
                callbacks[batch.channel](batch)

    def set_model(self, channel: str, model: "Model") -> None:
        """Replaces a channel's model, between two of its batches."""
        if channel not in self._policies:
            raise Error(f"there is no channel '{channel}' with a model")
        self._policies[channel].set_model(model.native)

    def counters(self) -> Counters:
        totals = self._native.counters()
        channels = {
            name: ChannelCounters(
                batches, rows, rows / totals["seconds"], rows / max(batches * size, 1), busy
            )
            for name, (size, batches, rows, busy) in totals.pop("channels").items()
        }
        return Counters(**totals, channels=channels)

    def close(self) -> None:
        """Stops the games. Arrays that you still hold stay valid."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listed(items: Sequence[_T] | str) -> list[_T | str]:
    """A lone string is one item, and not a sequence of letters."""
    return [items] if isinstance(items, str) else list(items)


def _require_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not value > 0:
            raise Error(f"{name} must be positive, not {value}")
