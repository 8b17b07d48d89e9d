"""Twelve networks, as their users would write them, for checking and timing the compiler."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional


class Case(NamedTuple):
    make: Callable[[], nn.Module]
    inputs: Callable[[int], tuple[Any, ...]]  # For so many rows.
    batch_axes: Any = 0


def images(rows: int, *shape: int) -> Tensor:
    return torch.randint(256, (rows, *shape), dtype=torch.uint8)


def perceptron(*sizes: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    pairs = [(nn.Linear(a, b), activation()) for a, b in itertools.pairwise(sizes)]
    return nn.Sequential(*[layer for pair in pairs for layer in pair][:-1])


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return cast(Tensor, input + nn.Sequential.forward(self, input))  # type: ignore[no-untyped-call]


class NatureCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(4, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3136, 512), nn.ReLU()),
        )
        self.actor, self.critic = nn.Linear(512, 6), nn.Linear(512, 1)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(frames / 255.0)
        return self.actor(hidden), self.critic(hidden)


class ImpalaLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for a, b in ((3, 16), (16, 32), (32, 32)):
            layers += [nn.Conv2d(a, b, 3, padding=1), nn.MaxPool2d(3, 2, 1)]
            for _ in range(2):
                first, second = (nn.Conv2d(b, b, 3, padding=1) for _ in range(2))
                layers.append(Residual(nn.ReLU(), first, nn.ReLU(), second))
        self.body = nn.Sequential(*layers, nn.ReLU(), nn.Flatten(), nn.Linear(2048, 256), nn.ReLU())
        self.core = nn.LSTM(257, 256)
        self.head = nn.Linear(256, 16)

    def forward(self, frames: Tensor, reward: Tensor, state: tuple[Tensor, Tensor]) -> Any:
        seen = self.body(frames.permute(0, 3, 1, 2).float() / 255)
        output, state = self.core(torch.cat([seen, reward.clamp(-1, 1)[:, None]], 1)[None], state)
        return self.head(output[0]), state


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(perceptron(channels, channels // 4, channels), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, x * self.gate(x.mean((2, 3)))[:, :, None, None])


def conv_norm(a: int, b: int, taps: int = 3, stride: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(a, b, taps, stride, taps // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(b))


class SeTower(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tower = nn.Sequential(conv_norm(18, 64), nn.ReLU())
        for _ in range(4):
            block = Residual(conv_norm(64, 64), nn.ReLU(), conv_norm(64, 64), SqueezeExcite(64))
            self.tower.extend([block, nn.ReLU()])
        self.policy, self.value = nn.Conv2d(64, 2, 1), perceptron(128, 64, 3)

    def forward(self, planes: Tensor) -> dict[str, Tensor]:
        x = self.tower(planes)
        pooled = torch.cat([x.mean((2, 3)), x.amax((2, 3))], 1)
        return {"policy": self.policy(x).flatten(1), "value": self.value(pooled).softmax(1)}


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(13, 64), nn.Parameter(torch.randn(32, 64))
        layer = nn.TransformerEncoderLayer(64, 4, 128, activation="gelu", batch_first=True)
        self.encoder, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(64, 10)

    def forward(self, tokens: Tensor) -> Tensor:
        return cast(Tensor, self.head(self.encoder(self.tokens(tokens) + self.places).mean(1)))


def resnet18() -> nn.Module:
    import torchvision

    return cast(nn.Module, torchvision.models.resnet18())


class DictInputs(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.map = nn.Sequential(nn.Conv2d(7, 24, 3), nn.ELU(), nn.AvgPool2d(2), nn.Flatten())
        self.items = nn.Embedding(20, 12)
        self.head = perceptron(24 * 16 + 12 + 9, 200, 11, activation=nn.SiLU)

    def forward(self, seen: dict[str, Tensor]) -> Tensor:
        parts = self.map(seen["map"]), self.items(seen["items"]).sum(1), seen["status"]
        logits: Tensor = self.head(torch.cat(parts, -1))
        return logits.masked_fill(~seen["legal"], -1e9).log_softmax(-1)


def dict_inputs(rows: int) -> tuple[Any, ...]:
    seen = {"map": torch.randn(rows, 7, 11, 11), "items": torch.randint(20, (rows, 5))}
    return (seen | {"status": torch.randn(rows, 9), "legal": torch.rand(rows, 11) < 0.8},)


class SortInTheMiddle(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before, self.after = perceptron(50, 128, 128), perceptron(128, 128, 5)

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.after(self.before(x).sort(1).values))


def mobile_network() -> nn.Module:
    layers: list[nn.Module] = [conv_norm(3, 24, stride=2), nn.Hardswish()]
    for taps in (3, 5, 3):
        wide = conv_norm(24, 96, 1), nn.ReLU6(), conv_norm(96, 96, taps, groups=96), nn.ReLU6()
        layers.append(Residual(*wide, conv_norm(96, 24, 1)))
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(24, 10))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.near = nn.Sequential(nn.Conv2d(27, 32, 3, padding=1), nn.GroupNorm(8, 32), nn.GELU())
        self.far = nn.Sequential(
            *(
                nn.Conv2d(32, 64, 3, 2, 1),
                nn.LeakyReLU(),
                nn.Conv2d(64, 64, 3, padding=2, dilation=2),
            ),
            *(nn.Mish(), nn.ConvTranspose2d(64, 32, 4, 2, 1)),
        )
        self.orders = nn.Conv2d(64, 9, 1)

    def forward(self, planes: Tensor) -> Tensor:
        near = self.near(planes)
        return cast(Tensor, self.orders(torch.cat([near, self.far(near)], 1)).permute(0, 2, 3, 1))


class DuelingGru(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(37, 100), nn.LayerNorm(100), nn.Tanh())
        self.cell = nn.GRUCell(100, 100)
        self.value, self.advantage = nn.Linear(100, 1), nn.Linear(100, 18)

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        state = self.cell(self.body(x), state)
        advantage = self.advantage(state)
        return self.value(state) + advantage - advantage.mean(1, keepdim=True), state


class TemporalCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = (12, 1), (48, 2), (48, 4)
        self.layers = nn.ModuleList(nn.Conv1d(a, 48, 3, dilation=d) for a, d in sizes)
        self.head = nn.Linear(48, 8)

    def forward(self, history: Tensor) -> tuple[Tensor, Tensor]:
        x = history.permute(1, 2, 0)
        for layer, reach in zip(self.layers, (2, 4, 8), strict=True):
            x = layer(functional.pad(x, (reach, 0))).relu()
        mean, spread = self.head(x[:, :, -1]).chunk(2, 1)
        return mean.tanh(), functional.softplus(spread)


def impala_inputs(rows: int) -> tuple[Any, ...]:
    return images(rows, 64, 64, 3), torch.randn(rows), tuple(torch.randn(2, 1, rows, 256))


ZOO = {
    "Nature CNN": Case(NatureCnn, lambda n: (images(n, 4, 84, 84),)),
    "IMPALA ResNet with an LSTM": Case(ImpalaLstm, impala_inputs, (0, 0, 1)),
    "SE tower with global pooling": Case(SeTower, lambda n: (torch.randn(n, 18, 8, 8),)),
    "Transformer": Case(Transformer, lambda n: (torch.randint(13, (n, 32)),)),
    "ResNet-18": Case(resnet18, lambda n: (torch.randn(n, 3, 224, 224),)),
    "Dict inputs": Case(DictInputs, dict_inputs),
    "A sort in the middle": Case(SortInTheMiddle, lambda n: (torch.randn(n, 50),)),
    "Depthwise, as in MobileNet": Case(mobile_network, lambda n: (torch.randn(n, 3, 32, 32),)),
    "U-Net": Case(UNet, lambda n: (torch.randn(n, 27, 16, 16),)),
    "Dueling GRU": Case(DuelingGru, lambda n: (torch.randn(n, 37), torch.randn(n, 100))),
    "Temporal CNN, time first": Case(TemporalCnn, lambda n: (torch.randn(32, n, 12),), 1),
    "Wide perceptron": Case(
        lambda: perceptron(376, 400, 300, 17), lambda n: (torch.randn(n, 376),)
    ),
}


def build(case: Case) -> nn.Module:
    """With norms that have seen data, in evaluation mode."""
    module = case.make()
    with torch.no_grad():
        for _ in range(3):
            module(*case.inputs(4))
    return module.eval()
