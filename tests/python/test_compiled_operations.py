"""Everything that the compiler has a kernel for, against PyTorch in float64."""

import copy
import itertools

import pytest
import torch
from models_support import Function, assert_same, shaken
from torch import nn
from torch.nn import functional
from torch.utils._pytree import tree_map
from zoo import ZOO, build

import elf


@pytest.fixture(params=["host", pytest.param("cuda", marks=pytest.mark.cuda)])
def compiled(request, tmp_path):
    """Gives a model for each device: a GPU, or the CPU and, if there is none, a simulated GPU."""

    def compiled(module, inputs, batch_axes=0, strict=True, simulate=True):
        has_lstm = any(isinstance(layer, nn.LSTM) for layer in module.modules())
        if has_lstm and torch.__version__.startswith("2.11."):
            with pytest.raises(elf.Error, match="with a wrong shape"):
                elf.compile(module, inputs, batch_axes=batch_axes)
            pytest.skip("this torch cannot trace nn.LSTM")
        devices = ["cuda" if request.param == "cuda" else "cpu"]
        if simulate and not torch.cuda.is_available():
            request.getfixturevalue("simulator")
            devices.append("cuda")
        elf.compile(module, inputs, batch_axes=batch_axes).save(path := tmp_path / "model")
        return [elf.load(path, device=device, strict=strict, threads=2) for device in devices]

    return compiled


@pytest.fixture
def check(compiled):
    def check(module, inputs, batch_axes=0):
        models = compiled(shaken(module), inputs(2), batch_axes)
        exact = copy.deepcopy(module).double()
        # The simulator is too slow for many rows.
        for model, sizes in zip(models, [(1, 5, 53), (1, 5)], strict=False):
            assert model.report().check == "passed"
            for rows in sizes:
                given = inputs(rows)
                wide = tree_map(lambda x: x.double() if x.is_floating_point() else x, given)
                assert_same(model(*given), exact(*wide))
        return models

    return check


def each(*layers):
    """A module that gives its input to every layer."""
    named = {f"layer{index}": layer for index, layer in enumerate(layers)}
    return Function(lambda all_, x: {name: layer(x) for name, layer in all_.items()}, **named)


def randn(*shape):
    return lambda rows: (torch.randn(rows, *shape),)


def test_activations_also_of_extreme_inputs(check):
    module = each(
        *(nn.ReLU(), nn.Tanh(), nn.GELU(), nn.GELU("tanh"), nn.Sigmoid(), nn.SiLU(), nn.Mish()),
        *(nn.Softplus(), nn.Hardswish(), nn.Hardsigmoid(), nn.ELU(0.7), nn.LeakyReLU(0.2)),
        *(nn.ReLU6(), nn.Hardtanh(-2, 0.5), nn.Softmax(1), nn.LogSoftmax(-1)),
        Function(lambda _, x: x.clamp(max=80).exp()),
        Function(lambda _, x: x.clamp(min=0).sqrt()),
    )
    models = check(module, lambda rows: (4 * torch.randn(rows, 3, 11),))
    x = torch.tensor([0, 1e-30, -1e-30, 30, -30, 200, -200, 1e30, -1e30, 1, torch.nan]).expand(
        1, 3, 11
    )
    for model in models:
        assert_same(model(x), module(x.double()))


def test_arithmetic_with_broadcasting_and_constants(check):
    table, column = torch.randn(5, 1, 3), torch.randn(4, 1)

    def function(_, x, y, mask):
        return [
            *(x + y, x - y, x * y, x / (2 + y * y), x.maximum(y), x.minimum(table), -x),
            *(x.add(y, alpha=3), 2 - x, table - x, x * column + table, x / column, y * table),
            *(x**2, x + x, x * x.mean((2, 3), keepdim=True), x.masked_fill(~mask, -torch.inf)),
            x.masked_fill(mask, -torch.inf).softmax(2),
            x.new_zeros(x.shape[0], 2) + torch.ones_like(x)[:, 0, 0, :2],
        ]

    def inputs(rows):
        return (
            torch.randn(rows, 5, 4, 3),
            torch.randn(rows, 1, 4, 1),
            torch.rand(rows, 1, 4, 3) < 0.4,
        )

    check(Function(function), inputs)


def test_views(check):
    def function(layers, x):
        y = layers["conv"](x)
        return [
            view
            for v in (x, y)
            for view in (
                *(v.permute(0, 3, 1, 2), v.transpose(0, 2), v.flatten(1), v.flatten(0, 1).relu()),
                *(v[:, 1:, ::2, -1], v.flip(1, 3), *v.split([1, 5], 1), *v.unbind(2)[:2]),
                *(
                    torch.cat([v, x, y], 3),
                    torch.stack([v, x], 0),
                    v[:, :, None].expand(-1, -1, 2, -1, -1),
                ),
                functional.pad(v, (1, 0, 0, 2), value=3),
                functional.interpolate(v, scale_factor=2),
                v.permute(2, 0, 1, 3).flatten(0, 1).tanh().unflatten(0, (4, -1)).sum(0),
            )
        ]

    check(Function(function, conv=nn.Conv2d(6, 6, 1)), randn(6, 4, 5))


@pytest.mark.parametrize("channels", [3, 24])
def test_convolutions_pooling_and_norms(check, channels):
    c = channels
    module = each(
        *(nn.Conv2d(c, 20, 3), nn.Conv2d(c, 5, (4, 2), 2, 1), nn.Conv2d(c, 40, 3, padding=2)),
        *(nn.Conv2d(c, 9, 2, padding="same", dilation=2), nn.Conv2d(c, 36, 3, groups=3)),
        *(
            nn.Conv2d(c, c, 5, 2, 2, groups=c),
            nn.ConvTranspose2d(c, 7, 3, 2, 1, 1),
            nn.Conv2d(c, 7, 1, 2),
        ),
        *(nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2, 2, dilation=2, ceil_mode=True), nn.AvgPool2d(2)),
        *(nn.AvgPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d(3, 2, 1, True, False)),
        *(
            nn.AdaptiveAvgPool2d((3, 4)),
            nn.AdaptiveMaxPool2d(2),
            nn.BatchNorm2d(c),
            nn.GroupNorm(3, c),
        ),
        *(nn.LayerNorm(6), nn.LayerNorm([7, 6]), nn.LayerNorm([c, 7, 6]), nn.RMSNorm(6, 1e-6)),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(c, 8, 5, 3), nn.MaxPool1d(2), nn.BatchNorm1d(8)),
        nn.Sequential(nn.Unflatten(3, (2, 3)), nn.Conv3d(c, 8, 2, padding=1), nn.AvgPool3d(2)),
        Function(lambda _, x: x.amax((1, 3)) + x.sum(3).mean(1) + x.max(3).values.sum(1)),
    )
    models = check(module, randn(c, 7, 6))
    x = torch.randn(3, c, 7, 6)
    for model in models:
        last = model(x.to(memory_format=torch.channels_last))
        torch.testing.assert_close(last, model(x), rtol=0, atol=0)


def test_sparse_layers_with_gates_normalisation_and_several_boards_a_row(compiled):
    body = nn.Sequential(
        nn.Flatten(0, 1),
        elf.nn.BlockSparseConv2d(24, 40, 3, 2, 1, block=8, density=0.5, normalize=True),
        elf.nn.EdgeBias(40, 7, 3, 2, padding=1),
        nn.BatchNorm2d(40),
        elf.nn.BlockSparseConvTranspose2d(40, 8, 2, 2, block=8, density=0.6),
        elf.nn.BlockSparseLinear(8, 24, block=8),
    )
    body[1].prune(0.3)
    body[4].gates[0] = -0.5
    x = torch.randn(4, 2, 24, 7, 7)
    models = compiled(shaken(body), x)
    for model in models:
        assert_same(model(x), body(x))
    elf.nn.compact(body)
    for model in models:
        model.update(body)
        assert_same(model(x), body(x))


def test_recurrent_cells_and_layers(check):
    def function(layers, x, h):
        return [
            layers["lstm"](x, (h, h * 2)),
            layers["gru"](x.transpose(0, 1)),
            layers["lstm_cell"](x[0], (h[0], h[1])),
            layers["gru_cell"](x[1]),
        ]

    module = Function(
        function,
        lstm=nn.LSTM(5, 11, 2, bidirectional=True),
        gru=nn.GRU(5, 20, bias=False, batch_first=True),
        lstm_cell=nn.LSTMCell(5, 11),
        gru_cell=nn.GRUCell(5, 3),
    )
    check(module, lambda rows: (torch.randn(3, rows, 5), torch.randn(4, rows, 11)), batch_axes=1)


def test_embeddings_and_attention(check):
    def function(layers, tokens, board):
        x = layers["embed"](tokens)
        causal = functional.scaled_dot_product_attention(x, x, x[..., :3], is_causal=True)
        planes = functional.one_hot(board.long(), 3).to(x.dtype)
        return layers["attend"](x, x, x), causal, x @ layers["embed"].weight.T, planes

    module = Function(
        function, embed=nn.Embedding(9, 24), attend=nn.MultiheadAttention(24, 2, batch_first=True)
    )
    models = check(module, lambda n: (torch.randint(9, (n, 7)), torch.randint(3, (n, 2, 2)).byte()))
    for model, bad in itertools.product(models, (-1, 9, 2**40)):
        with pytest.raises(elf.Error, match="outside an embedding of 9 rows"):
            model(torch.full((1, 7), bad), torch.zeros(1, 2, 2).byte())


@pytest.mark.parametrize("name", [name for name in ZOO if name != "ResNet-18"])
@torch.no_grad()
def test_whole_networks_after_saving(name, compiled):
    case = ZOO[name]
    module = build(case)
    (model,) = compiled(module, case.inputs(2), case.batch_axes, "sort" not in name, simulate=False)
    for rows in (0, 1, 7, 65):
        inputs = case.inputs(rows)
        assert_same(model(*inputs), module(*inputs))
