"""The learner's side of a cluster: it keeps a worker on every node, and trades with each."""

import collections
import dataclasses
import random
import sys
import time
from collections.abc import Iterator
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from elf._native import Error
from elf.cluster.worker import Kit, Update, Worker
from elf.monitor import Every, Monitor
from elf.supply import Order, Supply

T = TypeVar("T")

SURVEY_SECONDS = 1
LONGEST_PAUSE = 60  # Seconds before another try on a node whose workers keep failing.
PATIENCE = 60  # Seconds for which a run's clock waits for the first worker.


@dataclasses.dataclass(frozen=True)
class Place:
    """Room for one worker."""

    node: str
    index: int
    host: str
    cpus: int
    gpus: int


def places(nodes: list[dict[str, Any]], own_node: str, own_cpus: int) -> Iterator[Place]:
    """One for each GPU of a node, or one if it has none. They share its CPUs."""
    for node in nodes:
        cpus, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
        if node["NodeID"] == own_node:
            cpus = min(cpus, own_cpus)
        count = min(max(gpus, 1), cpus) if node["Alive"] else 0
        for index in range(count):
            share = (cpus + index) // count
            yield Place(node["NodeID"], index, node["NodeManagerHostname"], share, min(gpus, 1))


@dataclasses.dataclass
class Member:
    place: Place
    actor: Any
    version: int  # Of the last weights that it was sent.
    most: int = 1  # Results to ask for.
    started: bool = False


class Workers(Supply[T]):
    """Each worker has one call to answer, and gets the next when the learner takes that answer.

    So a slow learner makes the workers wait. The weights' version counts `publish`, and a result
    that ended with weights of more than `max_staleness` versions ago is dropped.
    """

    def __init__(self, order: Order[T], max_staleness: int, *, quiet: bool) -> None:
        self._order = order
        self._max_staleness = max_staleness
        self._quiet = quiet
        self._kit = ray.put(Kit.of(order))
        self._actor_class = ray.remote(Worker)
        self._seeds = random.Random(order.seed)  # No two workers play the same games.
        self._version = 0
        self._stored_weights: Any = None
        self._calls: dict[Any, Member] = {}  # The oldest first.
        self._results: collections.deque[tuple[int, T]] = collections.deque()
        self._failures: collections.Counter[Place] = collections.Counter()
        self._next_try: dict[Place, float] = {}
        self._survey_due = Every(SURVEY_SECONDS, at_first=True)
        self._any_started = False
        self._dropped = 0
        self._staleness = 0  # The most since the last status.

    def await_first(self) -> None:
        deadline = time.monotonic() + PATIENCE
        self._receive(0, 1)
        while self._calls and not self._any_started and time.monotonic() < deadline:
            self._receive(0.1, 1)
        if not self._any_started:
            self._say("no node has free CPUs for a worker; the games start when one does")

    def publish(self) -> None:
        self._version += 1
        self._stored_weights = None

    def collect(self, seconds: float, most: int) -> list[T]:
        if not self._results:
            self._receive(seconds, most)
        fresh: list[T] = []
        while self._results and len(fresh) < most:
            version, result = self._results.popleft()
            if (staleness := self._version - version) > self._max_staleness:
                self._dropped += 1
            else:
                self._staleness = max(self._staleness, staleness)
                fresh.append(result)
        return fresh

    def status(self, monitor: Monitor) -> str:
        count = sum(member.started for member in self._calls.values())
        figures = {"count": count, "staleness": self._staleness, "dropped": self._dropped}
        monitor.record({f"workers/{name}": value for name, value in figures.items()})
        self._staleness = 0
        dropped = f" ({self._dropped:,} stale results dropped)" if self._dropped else ""
        return f", {count} worker(s){dropped}"

    def close(self) -> None:
        self._calls.clear()  # Ray ends an actor that nobody refers to.

    def _weights(self) -> Any:
        """Stored once for all workers, and only if one is about to get them."""
        if self._stored_weights is None:
            self._stored_weights = ray.put(Update.of(self._version, self._order.weights()))
        return self._stored_weights

    def _enlist(self) -> None:
        taken = {member.place for member in self._calls.values()}
        own_node = ray.get_runtime_context().get_node_id()
        for place in places(ray.nodes(), own_node, self._order.threads):
            if place in taken or time.monotonic() < self._next_try.get(place, 0):
                continue
            actor = self._actor_class.options(
                num_cpus=place.cpus,
                num_gpus=place.gpus,
                scheduling_strategy=NodeAffinitySchedulingStrategy(place.node, soft=False),
            ).remote()
            member = Member(place, actor, self._version)
            starter, seed = self._order.starter(), self._seeds.getrandbits(63)
            call = member.actor.start.remote(self._kit, starter, self._weights(), place.cpus, seed)
            self._calls[call] = member

    def _receive(self, seconds: float, most: int) -> None:
        if self._survey_due():
            self._enlist()
        if not self._calls:
            time.sleep(seconds)
            return
        count = min(most, len(self._calls))
        for call in ray.wait(list(self._calls), num_returns=count, timeout=seconds)[0]:
            member = self._calls.pop(call)
            try:
                results = ray.get(call)
            except RayError as error:
                self._lose(member, error)
            else:
                self._results += results
                self._ask_again(member, [version for version, _ in results])

    def _ask_again(self, member: Member, delivered: list[int]) -> None:
        if member.started:
            self._failures.pop(member.place, None)
        elif self._any_started:
            self._say(f"a worker has joined on {member.place.host}")
        member.started = self._any_started = True
        # Larger answers cost less and are staler, so their size settles at a quarter of the bound.
        staleness = self._version - min(delivered, default=self._version) + len(delivered)
        change = 1 if staleness < self._max_staleness / 4 else -1
        member.most = max(min(member.most, len(delivered)) + change, 1)
        weights = None if member.version == self._version else self._weights()
        member.version = self._version
        self._calls[member.actor.exchange.remote(weights, member.most)] = member

    def _lose(self, member: Member, error: RayError) -> None:
        """An error from the games ends the run, as it does without Ray. A lost machine does not."""
        cause = error.cause if isinstance(error, RayTaskError) else error
        if member.started and not isinstance(cause, RayError):
            raise cause if isinstance(cause, Error) else error
        # Ray itself prints the details of a death.
        what = f"is lost ({type(cause).__name__})" if member.started else f"cannot start: {cause}"
        message = f"the worker on {member.place.host} {what}"
        if not self._any_started and not self._calls:
            raise Error(message) from None
        self._say(message)
        ray.kill(member.actor)
        pause = min(2 ** self._failures[member.place] - 1, LONGEST_PAUSE)
        self._next_try[member.place] = time.monotonic() + pause
        self._failures[member.place] += 1

    def _say(self, message: str) -> None:
        if not self._quiet:
            print("elf:", message, file=sys.stderr)
