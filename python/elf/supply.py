"""Where a learner's games are played: in this process, or by the workers of a Ray cluster."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from torch import Tensor

from elf._native import Error
from elf.model import Model
from elf.team import Team

if TYPE_CHECKING:
    from elf.monitor import Monitor  # Workers do without TensorBoard.

T = TypeVar("T")

# A `state_dict` under "actor", and under "opponent" if the other players have another.
Weights = Mapping[str, Mapping[str, Tensor]]


class Games(Protocol[T]):
    """C++ threads that play on one machine. They pause while nobody takes their results."""

    backlog: int  # The most results that can be finished and not yet taken.

    def set_weights(self, weights: Weights) -> None: ...

    def take(self, seconds: float, most: int) -> list[T]:
        """Up to `most` results, each only once. It waits no longer than `seconds` for them."""

    def close(self) -> None: ...


# Takes the model, the threads and the seed. It is sent to workers, so it holds only plain values.
Starter = Callable[[Model, int, int], Games[T]]


@dataclasses.dataclass(frozen=True)
class Order(Generic[T]):
    """What a learner wants played. The functions give what is current when they are called."""

    game: str
    model: Model  # Only its graph matters.
    starter: Callable[[], Starter[T]]
    weights: Callable[[], Weights]
    threads: int  # What the games may use of the learner's machine.
    seed: int


class Supply(Generic[T]):
    """The base class supplies nothing, and serves a learner whose leader drives the cluster."""

    def publish(self) -> None:
        """Says that there are new weights."""

    def collect(self, seconds: float, most: int) -> list[T]:
        """Up to `most` results. It waits no longer than `seconds` for them."""
        return []

    def status(self, monitor: "Monitor") -> str:
        """Records any figures for a report, and returns what it adds to the line."""
        return ""


class LocalSupply(Supply[T]):
    def __init__(self, order: Order[T]) -> None:
        self._weights = order.weights
        model = order.model.with_weights(order.weights()["actor"])
        self._games = order.starter()(model, order.threads, order.seed)

    def publish(self) -> None:
        self._games.set_weights(self._weights())

    def collect(self, seconds: float, most: int) -> list[T]:
        return self._games.take(seconds, most)

    def close(self) -> None:
        self._games.close()


@contextlib.contextmanager
def start(
    order: Order[T], team: Team, address: str | None, max_staleness: int, *, quiet: bool
) -> Iterator[Supply[T]]:
    """Has the games played for as long as the block lasts: on the cluster at `address`, or here."""
    if address is None:
        with contextlib.closing(LocalSupply(order)) as local:
            yield local
    elif not team.leads:
        yield Supply()
    else:
        try:
            from elf.cluster import connection, workers
        except ModuleNotFoundError as error:
            raise Error(f"--ray needs the extra elf-rl[ray]: {error}") from None
        with (
            connection.connect(address, order.threads),
            contextlib.closing(workers.Workers(order, max_staleness, quiet=quiet)) as remote,
        ):
            remote.await_first()
            yield remote
