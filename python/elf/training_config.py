"""The settings that every trainer has."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import tyro

from elf._native import Error, Game


class _ByGame(int):
    def __repr__(self) -> str:
        return "by game"


BY_GAME = _ByGame()  # The default of a setting whose value comes from `Config.defaults`.


@dataclasses.dataclass(frozen=True)
class Config:
    # No number may be negative. These may not be 0 either, and those may not exceed 1.
    POSITIVE: ClassVar[tuple[str, ...]] = ()
    SHARES: ClassVar[tuple[str, ...]] = ("density", "prune_to")
    # These shape the default network, and those belong to one call, not to the run.
    NETWORK: ClassVar[tuple[str, ...]] = ("density", "prune_to")
    OF_THE_CALL = (
        "game",
        "minutes",
        "out",
        "threads",
        "device",
        "precision",
        "quiet",
        "ray",
        "until_steps",
        "until_return",
    )
    ON_RAY: ClassVar[bool] = False

    game: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="GAME")]
    """NAME or NAME:key=value,...; see `elf games`."""
    minutes: float = 10
    """How long this call trains."""
    out: Path | None = None
    """The folder of the run. The default is runs/GAME."""
    seed: int = 0
    """The source of the first weights, the games' chance and the batches."""
    threads: int = 0
    """Shared between games and learning. 0 means every CPU that the process may use."""
    device: str = "cpu"
    """cpu, cuda, or several such as cuda:0,cuda:1. The first one learns, and all of them play."""
    precision: Literal["mixed", "float32"] = "mixed"
    """On a GPU, mixed is bfloat16 for learning, with float32 weights, and float16 for playing."""
    quiet: bool = False
    """Show no progress."""
    save_seconds: float = 30
    """The time between saves. A large checkpoint skips some, to take at most 2% of the time."""
    cooldown: float = 0.6
    """The learning rates fall to zero over this last share of the call."""
    density: float = 1.0
    """The share of weight blocks that the default network has between its hidden layers."""
    prune_to: float | None = None
    """Prune the block-sparse layers to this density, gradually, in the first half of the call."""
    keep_checkpoints: int = 2
    """How many of the newest checkpoints stay."""
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """For AlphaZero and IMPALA: play on this Ray cluster. `local` starts one on this machine."""
    max_staleness: int = 64
    """What Ray's workers played with weights from more than so many updates ago is dropped."""

    @property
    def hidden_density(self) -> float | None:
        """None where plain dense layers will do."""
        return None if self.density == 1 and self.prune_to is None else self.density

    @property
    def learns_on_gpu(self) -> bool:
        return self.device.strip().lower().startswith("cuda")

    def of_the_run(self) -> dict[str, Any]:
        """The settings that a checkpoint records."""
        return {
            name: str(value) if isinstance(value, Path) else value
            for name, value in vars(self).items()
            if name not in self.OF_THE_CALL
        }

    def changes_since(self, earlier: Mapping[str, Any]) -> dict[str, str]:
        return {
            name: f"{name} was {earlier[name]!s:.200} and is now {value}"
            for name, value in self.of_the_run().items()
            if earlier.get(name, value) != value
        }

    def defaults(self, game: Game) -> dict[str, Any]:
        return {}

    def __post_init__(self) -> None:
        if unset := [name for name, value in vars(self).items() if isinstance(value, _ByGame)]:
            defaults = self.defaults(Game(self.game))
            vars(self).update({name: defaults[name] for name in unset})
        for name, value in vars(self).items():
            if not isinstance(value, int | float):
                continue
            if name in (*self.POSITIVE, "keep_checkpoints", "max_staleness") and not value > 0:
                raise Error(f"{name} must be positive, not {value}")
            least = -(2**31) if name == "until_return" else 0
            most = 1 if name in self.SHARES else 2**63 if name in ("seed", "until_steps") else 2**30
            if not least <= value <= most:
                raise Error(f"{name} cannot be {value}")
        if self.ray is not None and not self.ON_RAY:
            raise Error("only alphazero and impala can play on Ray; choose one with --algo")
