from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Path: TypeAlias = str | PathLike[str]

VERSION: str
TORCH_VERSION: str
RESERVED_NAMES: list[str]
USERS_CODE: str

class Error(RuntimeError): ...

def resolve_threads(threads: int, /) -> int: ...
def load_plugin(path: _Path, /) -> list[str]: ...
def keep_freed_memory() -> None: ...
def save_tensors(
    path: _Path, tensors: Mapping[str, _Array], metadata: Mapping[str, str], /
) -> None: ...

class TensorSpec:
    name: str
    dtype: str
    shape: tuple[int, ...]
    low: float
    high: float
    def __init__(
        self, name: str, dtype: str, shape: Sequence[int], low: float = ..., high: float = ...
    ) -> None: ...

class ActionSpec:
    name: str
    choices: int
    count: int
    low: float
    high: float
    def __init__(self, name: str, choices: int, count: int, low: float, high: float, /) -> None: ...

class GameEntry:
    def __init__(
        self,
        name: str,
        summary: str,
        players: int,
        max_steps: int,
        observations: Sequence[TensorSpec],
        actions: Sequence[ActionSpec],
        masked: bool,
        make_stepper: Callable[[int, int, list[_Array]], Any],
        /,
    ) -> None: ...
    def register(self) -> None: ...
    def game(self) -> Game: ...

class Game:
    name: str
    players: int
    max_steps: int
    moves: int
    policy_size: int
    masked: bool
    searchable: bool
    observations: list[TensorSpec]
    targets: list[TensorSpec]
    moves_are_cells: bool
    board: tuple[int, ...]
    actions: list[ActionSpec]
    scripts: list[str]
    def __init__(self, description: str | Game) -> None: ...
    def against(
        self,
        script: str,
        *,
        opening_script: str = ...,
        opening: float = ...,
        opening_decay: float = ...,
    ) -> Game: ...
    def for_training(self) -> Game: ...
    def shuffled(self) -> Game: ...
    def observe(self, positions: Sequence[str]) -> dict[str, _Array]: ...

class State:
    def __init__(self, game: Game, /) -> None: ...
    def reset(self, seed: int | None, /) -> None: ...
    def observe(self, player: int, /) -> Any: ...
    def mask(self, player: int, /) -> _Array: ...
    def undecided(self) -> list[int]: ...
    def decide(self, player: int, action: Any, /) -> None: ...
    def withdraw(self) -> None: ...
    def step(self) -> list[float]: ...
    def terminated(self) -> bool: ...
    def truncated(self) -> bool: ...
    def text(self) -> str: ...
    def picture(self) -> tuple[tuple[float, ...], int, float, list[Any]] | None: ...

class Vector:
    def __init__(self, game: Game, games: int, mode: int, threads: int, seed: int, /) -> None: ...
    def reset(self, seeds: int | Sequence[int | None], chosen: Sequence[bool] | None, /) -> Any: ...
    def step(self, actions: Any, /) -> tuple[Any, _Array, _Array, _Array, dict[str, Any]]: ...
    def masks(self) -> _Array: ...
    def final_observations(self, games: Sequence[int], /) -> list[Any]: ...

class Policy:
    def __init__(self, game: Game, model: Model, greedy: bool, /) -> None: ...
    def set_model(self, model: Model, /) -> None: ...

class Channel:
    def __init__(
        self,
        name: str,
        batch_size: int,
        inputs: Sequence[str],
        replies: Sequence[TensorSpec],
        history: int,
        overlap: int,
        players: int | None,
        lockstep: bool,
        timeout: float,
        collectors: int,
        policy: Policy | None,
        /,
    ) -> None: ...

class Batch:
    @property
    def channel(self) -> str: ...
    @property
    def device(self) -> int: ...
    @property
    def size(self) -> int: ...
    def keys(self) -> list[str]: ...
    def __getitem__(self, key: str, /) -> Any: ...
    def out(self, key: str, /) -> Any: ...
    def reply(self, **replies: Any) -> None: ...
    def _finish(self) -> None: ...

class Context:
    @property
    def closed(self) -> bool: ...
    def __init__(
        self,
        game: Game,
        channels: Sequence[Channel],
        games: int,
        seed: int,
        episodes: int,
        threads: int,
        placement: Placement,
        stall_seconds: float,
        wrap: Callable[[_Array, int | None], Any] | None,
        /,
    ) -> None: ...
    def next(self, timeout: float | None, /) -> Batch | None: ...
    def done(self) -> bool: ...
    def counters(self) -> dict[str, Any]: ...
    def close(self) -> bool: ...

class Distribution:
    def __init__(self, game: Game, /) -> None: ...
    def log_probs(self, frames: dict[str, _Array], policy: _Array, /) -> _Array: ...
    def loss(
        self,
        frames: dict[str, _Array],
        policy: _Array,
        value: _Array,
        weights: Sequence[float],
        clip: float,
        /,
    ) -> tuple[_Array, _Array, tuple[float, float, float]]: ...

class Backprop:
    def __init__(self, model: Model, parameters: dict[str, tuple[_Array, _Array]], /) -> None: ...
    def forward(self, inputs: Sequence[_Array], /) -> list[_Array]: ...
    def backward(self, gradients: Sequence[_Array], /) -> None: ...

def advantages(
    rewards: _Array,
    terminated: _Array,
    truncated: _Array,
    values: _Array,
    ratios: _Array | None,
    gamma: float,
    trace_decay: float,
    max_ratio: float,
    /,
) -> tuple[_Array, _Array]: ...

class ThreadPool:
    def __init__(self, threads: int, /) -> None: ...

class Operation:
    name: str
    op: str
    module: str
    reason: str

class Port:
    name: str
    type: str
    batch_axis: int
    shared: bool

class Segment:
    compiled: bool
    operations: list[Operation]
    inputs: list[Port]
    outputs: list[Port]
    steps: int
    batch_sizes: list[int]
    weight_bytes: int
    scratch_bytes: int
    compile_seconds: float
    run_seconds: float

class Report:
    segments: list[Segment]
    compile_seconds: float
    check: str
    compiled_share: float

class CompileSettings:
    def __init__(
        self,
        no_fuse: Sequence[str],
        force_fuse: Sequence[str],
        minimum_segment_size: int,
        batch_sizes: Sequence[int],
        /,
    ) -> None: ...

class Placement:
    def __init__(self, devices: str, precision: str, /) -> None: ...

class LoadOptions:
    def __init__(self, strict: bool, dump: _Path | None, placement: Placement, /) -> None: ...

class Model:
    game: str
    graph: str
    output_keys: list[str]
    def __init__(
        self,
        graph: str,
        weights: Mapping[str, _Array],
        game: Game | None,
        settings: CompileSettings,
        options: LoadOptions,
        /,
    ) -> None: ...
    @staticmethod
    def load(path: _Path, options: LoadOptions, /) -> Model: ...
    def with_weights(self, weights: Mapping[str, _Array], /) -> Model: ...
    def run(self, inputs: Sequence[_Array], pool: ThreadPool, /) -> list[_Array]: ...
    def run_on_tensors(
        self,
        inputs: Sequence[Any],
        allocate: Callable[[list[int], str], Any],
        pool: ThreadPool,
        device: int,
        /,
    ) -> list[Any] | None: ...
    def save(self, path: _Path, /) -> None: ...
    def report(self, rows: int, /) -> Report: ...

class SearchOptions:
    def __init__(
        self, *, root: str, exploration: float, considered_moves: int, value_scale: float
    ) -> None: ...

class SelfPlayOptions:
    def __init__(
        self,
        *,
        seed: int,
        simulations: int,
        opening_moves: int,
        fast_share: float,
        fast_simulations: int,
        resignation: Resignation | None,
    ) -> None: ...

class Resignation:
    threshold: float
    def __init__(self, played_out_share: float, mistaken_share: float, /) -> None: ...

class MatchOptions:
    def __init__(self, *, games: int, simulations: int, opening_moves: int, seed: int) -> None: ...

class RunOptions:
    def __init__(self, *, threads: int) -> None: ...

class Totals:
    positions: int
    games: int
    first_player_return: float
    def __init__(self, positions: int, games: int, first_player_return: float, /) -> None: ...

class ReplayBuffer:
    def __init__(self, game: Game, capacity: int, /) -> None: ...
    def sample(self, rows: int, window: int, seed: int, skipped: int, /) -> dict[str, _Array]: ...
    def newest(self, rows: int, /) -> dict[str, _Array]: ...
    def add(self, rows: dict[str, _Array], more: Totals, /) -> None: ...
    def totals(self) -> Totals: ...

class Outbox:
    def __init__(self, game: Game, search_share: float, most_bytes: int, /) -> None: ...
    def take(self, seconds: float, /) -> tuple[dict[str, _Array], list[int], float]: ...
    def close(self) -> None: ...

class SgfStream:
    files: int
    files_read: int
    def __init__(self, game: Game, folder: _Path, seed: int, /) -> None: ...
    def skip(self, files: int, /) -> None: ...
    def feed(self, replay: ReplayBuffer, /) -> bytes: ...

class _Run:
    def wait(self, seconds: float, /) -> bool: ...
    def stop(self) -> None: ...

class Match(_Run):
    score: float
    elo: float
    def __init__(
        self,
        game: Game,
        first: Model,
        second: Model,
        search: SearchOptions,
        options: MatchOptions,
        run: RunOptions,
        /,
    ) -> None: ...

class SelfPlay(_Run):
    evaluations: int
    def __init__(
        self,
        game: Game,
        model: Model,
        outbox: Outbox,
        search: SearchOptions,
        options: SelfPlayOptions,
        run: RunOptions,
        /,
    ) -> None: ...
    def set_model(self, model: Model, /) -> None: ...
