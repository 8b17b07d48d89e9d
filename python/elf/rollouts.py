"""The frames that PPO and IMPALA learn from, and what a network makes of them."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from elf import _native
from elf._native import Game
from elf.training import named_outputs

Array = NDArray[Any]


class Frames(dict[str, Array]):
    """Arrays of [time, players, ...], by key."""

    @property
    def length(self) -> int:
        return int(self["step"].shape[0])

    @property
    def width(self) -> int:
        return int(self["step"].shape[1])

    def tensor(self, key: str) -> Tensor:
        return torch.from_numpy(self[key])

    def take(self, columns: Array) -> Self:
        return type(self)({key: array.take(columns, axis=1) for key, array in self.items()})

    def split(self, most_frames: int) -> Iterator[Self]:
        """Into nearly equal groups of whole columns."""
        parts = min(-(-self.length * self.width // most_frames), self.width)
        for part in range(parts):
            columns = slice(self.width * part // parts, self.width * (part + 1) // parts)
            yield type(self)({key: array[:, columns] for key, array in self.items()})

    def unchained(self) -> Self:
        """With each frame as a column of its own."""
        return type(self)({key: a.reshape(1, -1, *a.shape[2:]) for key, a in self.items()})


@dataclasses.dataclass(frozen=True)
class Scores:
    """Each is [time, players], with gradients."""

    log_prob: Tensor
    entropy: Tensor
    value: Tensor


class Scorer:
    """Runs a network over frames, and scores the actions that were taken in them."""

    def __init__(self, game: Game, network: nn.Module) -> None:
        self._network = network
        self._distribution = _native.Distribution(game)
        self._observations = [spec.name for spec in game.observations]
        self.state_size: int = getattr(network, "state_size", 0)
        optional = {
            "legal": game.masked,
            "action": any(part.choices for part in game.actions),
            "real_action": not all(part.choices for part in game.actions),
            "state": self.state_size,
        }
        self.keys = [*self._observations, "step", *(key for key in optional if optional[key])]

    def __call__(self, frames: Frames) -> Scores:
        inputs = [frames.tensor(name) for name in self._observations]
        if self.state_size:
            policy, value = self._unroll(inputs, frames)
        else:
            outputs = named_outputs(self._network(*(x.flatten(0, 1) for x in inputs)))
            policy, value = outputs["policy"], outputs["value"]
        shape = frames["step"].shape
        log_prob, entropy = _Score.apply(policy, self._distribution, frames)
        return Scores(log_prob, entropy, value.reshape(shape))

    def _unroll(self, inputs: list[Tensor], frames: Frames) -> tuple[Tensor, Tensor]:
        state = frames.tensor("state")[0]
        continues = torch.from_numpy(frames["step"] > 0).unsqueeze(2).float()
        policies, values = [], []
        for kept, *observations in zip(continues, *inputs, strict=True):
            outputs = named_outputs(self._network(*observations, state * kept))
            policies.append(outputs["policy"])
            values.append(outputs["value"])
            state = outputs["state"]
        return torch.cat(policies), torch.cat(values)


class _Score(torch.autograd.Function):
    """Log-probabilities and entropies, from the C++ that also drew the actions."""

    @staticmethod
    def forward(
        context: Any, policy: Tensor, distribution: _native.Distribution, frames: Frames
    ) -> tuple[Tensor, ...]:
        taken = (frames.get(key) for key in ("legal", "action", "real_action"))
        context.decisions = _native.Decisions(distribution, policy.detach().numpy(), *taken)
        shape = frames["step"].shape
        return tuple(torch.from_numpy(part.reshape(shape)) for part in context.decisions.score())

    @staticmethod
    def backward(context: Any, log_prob: Tensor, entropy: Tensor) -> tuple[Tensor, None, None]:
        gradient = context.decisions.gradient(log_prob.numpy(), entropy.numpy())
        return torch.from_numpy(gradient), None, None


def advantages(
    frames: Frames,
    values: Array,
    gamma: float,
    trace_decay: float,
    ratios: Array | None = None,
    max_ratio: float = 1,
) -> tuple[Array, Array]:
    """Advantages and value targets for all but the last frames: by V-trace, or without `ratios`
    by generalised advantage estimation. An episode's last frame has no advantage."""
    ends = frames["terminated"], frames["truncated"]
    return _native.advantages(
        frames["reward"], *ends, values, ratios, gamma, trace_decay, max_ratio
    )
