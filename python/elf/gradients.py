"""A network's outputs on frames, and the gradients of its weights."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from elf import _native
from elf._native import Error, Game, TensorSpec
from elf.model import Model
from elf.nn import BlockSparseLayer
from elf.rollouts import Array, Frames

# Beyond this many weights, the time goes to arithmetic, which torch shares between threads.
SMALL_NETWORK = 200_000

Backward = Callable[[Array, Array], None]


def observations_of(network: nn.Module, game: Game) -> list[TensorSpec]:
    """A network with the attribute `observed` takes only so many of the first ones."""
    return game.observations[: getattr(network, "observed", None)]


def flatten(network: nn.Module) -> nn.Parameter:
    """Makes the trained weights, and their gradients, views of one vector, which it returns."""
    trained = [p for p in network.parameters() if p.requires_grad]
    device = trained[0].device if trained else None
    flat = nn.Parameter(torch.empty(sum(p.numel() for p in trained), device=device))
    flat.grad = torch.zeros_like(flat)
    start = 0
    for parameter in trained:
        if parameter.dtype != torch.float32:
            raise Error(f"the network's weights must be float32, not {parameter.dtype}")
        place = (parameter.shape, torch.empty_like(parameter).stride(), start)
        parameter.data = flat.data.as_strided(*place).copy_(parameter.data)
        parameter.grad = flat.grad.as_strided(*place)
        start += parameter.numel()
    return flat


def open_elements(network: nn.Module, layers: Sequence[BlockSparseLayer]) -> Tensor:
    """Which elements of the flat vector are left when `layers` are compacted."""
    gates = {layer.weight: layer.gates != 0 for layer in layers}
    return torch.cat(
        [
            gates[p].repeat_interleave(math.prod(p.shape[1:]))
            if p in gates
            else p.new_ones(p.numel(), dtype=torch.bool)
            for p in network.parameters()
            if p.requires_grad
        ]
    )


class Differentiator:
    """Runs a small perceptron in C++, and any other network through autograd.

    `network` has been flattened into `weights`, `model` is its compiled copy, and
    `forward` calls it on its device.
    """

    def __init__(
        self,
        game: Game,
        network: nn.Module,
        weights: Tensor,
        model: Model,
        forward: Callable[..., dict[str, Tensor]],
    ) -> None:
        self._network = network
        self._forward = forward
        self._specs = observations_of(network, game)
        self._observations = [spec.name for spec in self._specs]
        self._recurrent = bool(getattr(network, "state_size", 0))
        self._order = [
            name or role
            for name, role in zip(model.native.output_keys, ("policy", "value"), strict=False)
        ]
        self._native: _native.Backprop | None = None
        plain = (
            weights.is_cpu and not self._recurrent and sorted(self._order) == ["policy", "value"]
        )
        if plain and len(model.native.output_keys) == 2 and weights.numel() <= SMALL_NETWORK:
            self._try_native(game, weights, model)

    @property
    def is_native(self) -> bool:
        return self._native is not None

    def __call__(self, frames: Frames) -> tuple[Array, Array, Backward]:
        """The policy and the value of each frame, and a function that takes the gradients of those
        and adds to the gradients of the weights."""
        if (native := self._native) is None:
            return self._through_autograd(frames)
        inputs = [frames[name].reshape(-1, *frames[name].shape[2:]) for name in self._observations]
        step = 1 if self._order[0] == "policy" else -1
        policy, value = native.forward(inputs)[::step]
        return policy, value, lambda *gradients: native.backward(gradients[::step])

    def _through_autograd(self, frames: Frames) -> tuple[Array, Array, Backward]:
        inputs = [torch.from_numpy(frames[name]) for name in self._observations]
        if self._recurrent:
            outputs = self._unroll(inputs, frames)
        else:
            outputs = self._forward(*(x.flatten(0, 1) for x in inputs))
        policy, value = outputs["policy"], outputs["value"]

        def backward(*gradients: Array) -> None:
            pairs = zip((policy, value), gradients, strict=True)
            trained = {
                y: torch.from_numpy(g).view(y.shape).to(y.device)
                for y, g in pairs
                if y.requires_grad
            }
            torch.autograd.backward(list(trained), list(trained.values()))

        return policy.numpy(force=True), value.numpy(force=True), backward

    def _unroll(self, inputs: list[Tensor], frames: Frames) -> dict[str, Tensor]:
        state = torch.from_numpy(frames["state"][0])
        continues = torch.from_numpy(frames["step"] > 0).unsqueeze(2).float()
        steps = []
        for kept, *observations in zip(continues, *inputs, strict=True):
            steps.append(self._forward(*observations, state * kept.to(state.device)))
            state = steps[-1]["state"]
        return {key: torch.cat([step[key] for step in steps]) for key in ("policy", "value")}

    def _try_native(self, game: Game, weights: Tensor, model: Model) -> None:
        parameters = {
            name: (p.detach().numpy(), p.grad.numpy())
            for name, p in self._network.named_parameters(remove_duplicate=False)
            if p.grad is not None
        }
        try:
            native = _native.Backprop(model.native, parameters)
        except Error:
            return
        # A graph does not show a detached value or a hook, so the gradients are compared.
        chance = np.random.default_rng(0)
        frames = Frames(
            {s.name: (2 * chance.random((1, 8, *s.shape))).astype(s.dtype) for s in self._specs}
        )
        pulls = [chance.standard_normal((8, size), np.float32) for size in (game.policy_size, 1)]
        gradient: Any = weights.grad
        results = []
        for way in (None, native):
            self._native = way
            self(frames)[2](*pulls)
            results.append(gradient.clone())
            gradient.zero_()
        exact, quick = results
        if not ((quick - exact).abs() <= 1e-3 * exact.abs() + 1e-5 * exact.abs().max()).all():
            self._native = None
