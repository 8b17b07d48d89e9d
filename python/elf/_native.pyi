from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Path: TypeAlias = str | PathLike[str]

VERSION: str
TORCH_VERSION: str

class Error(RuntimeError): ...

def resolve_threads(threads: int, /) -> int: ...
def keep_freed_memory() -> None: ...
def replace_file(path: _Path, content: bytes, /) -> None: ...
def balanced_grid(rows: int, columns: int, density: float, seed: int, /) -> _Array: ...
def edge_classes(axes: Sequence[ConvolutionAxis], transposed: bool, /) -> list[int]: ...

class ConvolutionAxis:
    def __init__(
        self, input: int, output: int, taps: int, stride: int, dilation: int, padding: int, /
    ) -> None: ...

class TensorSpec:
    name: str
    dtype: str
    shape: tuple[int, ...]

class Game:
    name: str
    players: int
    moves: int
    observations: list[TensorSpec]
    def __init__(self, description: str) -> None: ...
    def observe(self, positions: Sequence[str]) -> dict[str, _Array]: ...

class ThreadPool:
    def __init__(self, threads: int, /) -> None: ...

class Segment:
    compiled: bool
    steps: int
    operations: list[str]
    reasons: list[str]

class Model:
    game: str
    returns: str
    output_names: list[str]
    def __init__(self, graph: str, weights: Mapping[str, _Array], game: Game | None, /) -> None: ...
    @staticmethod
    def load(path: _Path, /) -> Model: ...
    def with_weights(self, weights: Mapping[str, _Array], /) -> Model: ...
    def run(self, inputs: Sequence[_Array], pool: ThreadPool, /) -> list[_Array]: ...
    def save(self, path: _Path, /) -> None: ...
    def report(self) -> list[Segment]: ...

class SearchOptions:
    def __init__(self, *, root: str, exploration: float, value_scale: float) -> None: ...

class SelfPlayOptions:
    def __init__(
        self,
        *,
        first_game: int,
        seed: int,
        simulations: int,
        opening_moves: int,
        fast_share: float,
        fast_simulations: int,
    ) -> None: ...

class RunOptions:
    def __init__(self, *, threads: int) -> None: ...

class Totals:
    positions: int
    games: int
    first_player_return: float
    def __init__(self, positions: int, games: int, first_player_return: float, /) -> None: ...

class ReplayBuffer:
    def __init__(self, game: Game, capacity: int, search_share: float, /) -> None: ...
    def sample(self, rows: int, window: int, seed: int, /) -> dict[str, _Array]: ...
    def newest(self, rows: int, /) -> dict[str, _Array]: ...
    def restore(self, rows: dict[str, _Array], totals: Totals, /) -> None: ...
    def totals(self) -> Totals: ...

class SearchCounts:
    simulations: int
    evaluations: int
    cache_hits: int

class SelfPlay:
    def __init__(
        self,
        game: Game,
        model: Model,
        replay: ReplayBuffer,
        search: SearchOptions,
        options: SelfPlayOptions,
        run: RunOptions,
        /,
    ) -> None: ...
    def set_model(self, model: Model, /) -> None: ...
    def counts(self) -> SearchCounts: ...
    def wait(self, seconds: float, /) -> bool: ...
    def stop(self) -> None: ...
