"""The layers and their gradients, against dense float64 maths."""

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from layers_support import assert_close, check_against_dense, run_both, scattered, sides, sparsities
from torch import nn
from torch.nn import functional

from elf.nn import (
    BatchNormReLU,
    BlockSparseConv1d,
    BlockSparseConv2d,
    BlockSparseConvTranspose1d,
    BlockSparseLinear,
    EdgeBias,
    SparseLSTMCell,
    layouts,
)
from elf.nn.convolution import CONVOLUTIONS
from elf.training import torch_threads

formats = st.sampled_from([torch.contiguous_format, torch.channels_last])


@settings(max_examples=80)
@given(
    sparsities([8, 16, 32, 64]),
    st.sampled_from([(), (0,), (1,), (2,), (7,), (2, 3), (3, 0, 2), (150,), (700,)]),
    st.booleans(),
)
def test_linear(sparsity, batch, gated):
    (inputs, outputs), keywords = sparsity
    layer = BlockSparseLinear(inputs, outputs, **keywords)
    check_against_dense(layer, functional.linear, torch.randn(*batch, inputs), gated)


@pytest.mark.parametrize("kind", CONVOLUTIONS)
@settings(max_examples=30)
@given(
    data=st.data(), batch=st.sampled_from([0, 1, 2, 3, 9]), last=st.booleans(), gated=st.booleans()
)
def test_convolution(kind, data, batch, last, gated):
    def draw(low, high):
        return data.draw(st.tuples(*[st.integers(low, high)] * kind.rank))

    (inputs, outputs), keywords = data.draw(
        sparsities([8, 16] if kind.rank == 3 else [8, 16, 32, 64])
    )
    taps, size = draw(1, 5 - kind.rank // 2), draw(1, 12 // kind.rank)
    geometry = {"stride": draw(1, 3), "padding": draw(0, 3), "dilation": draw(1, 2)}
    if kind.transposed:
        geometry["output_padding"] = tuple(map(int.__mod__, draw(0, 2), geometry["stride"]))
    name = f"conv{'_transpose' * kind.transposed}{kind.rank}d"

    def function(x, weight, bias):
        weight = weight.transpose(0, 1) if kind.transposed else weight
        return getattr(functional, name)(x, weight, bias, **geometry)

    layer = kind(inputs, outputs, taps, **geometry, **keywords)
    try:
        assume(layer.to_dense()(torch.zeros(1, inputs, *size)).numel())
    except RuntimeError:
        with pytest.raises(ValueError, match="leaves nothing"):
            layer(torch.zeros(1, inputs, *size))
        assume(False)
    x = torch.randn(batch, *size, inputs).movedim(-1, 1)
    output = check_against_dense(layer, function, x if last else x.contiguous(), gated)
    if min(size) > 1:
        assert (output.movedim(1, -1) if last else output).is_contiguous()
    with torch.no_grad():
        assert_close(output, layer.to_dense().double()(x.double()))


@given(sparsities([16, 32, 64]), st.integers(0, 2), st.sampled_from([1, 6, 40]), sides, formats)
def test_3x3_convolution(sparsity, padding, batch, scale, memory_format):
    (inputs, outputs), keywords = sparsity
    layer = BlockSparseConv2d(inputs, outputs, 3, padding=padding, **keywords)
    x = torch.randn(batch, inputs, 2 + 2 * scale, 3 * scale).to(memory_format=memory_format)
    check_against_dense(layer, lambda x, w, b: functional.conv2d(x, w, b, padding=padding), x)


@pytest.mark.parametrize(
    ("taps", "stride", "dilation", "pads"),
    [(4, 1, 1, (1, 2)), (3, 2, 1, (0, 1)), (3, 1, 2, (2, 2)), (2, 3, 1, (0, 0))],
)
def test_same_padding_keeps_the_size_and_puts_an_odd_cell_last(taps, stride, dilation, pads):
    def convolve(x, weight, bias):
        return functional.conv1d(functional.pad(x, pads), weight, bias, stride, 0, dilation)

    geometry = {"stride": stride, "dilation": dilation, "padding": "same", "bias": False}
    layer, x = BlockSparseConv1d(16, 32, taps, **geometry), torch.randn(2, 16, 8)
    y = check_against_dense(layer, convolve, x)
    assert y.shape[2] == -(-8 // stride)
    # The transposed layer is its adjoint.
    back, u = BlockSparseConvTranspose1d(32, 16, taps, **geometry), torch.randn_like(y)
    back.weight.data = back.gather(layer.dense_weight().detach().transpose(0, 1))
    assert back(u).shape[2] == y.shape[2] * stride
    torch.testing.assert_close((back(u, output_size=[8]) * x).sum(), (u * y).sum())


def test_the_default_transposed_size_counts_the_dilation():
    layer = BlockSparseConvTranspose1d(16, 16, 3, padding=2, dilation=2)
    assert layer(torch.ones(16, 4)).shape == (16, 4)


def test_channels_that_no_block_reaches_are_zero():
    layer = BlockSparseConv2d(
        24, 24, 2, bias=False, block=8, layout=[[1, 0, 1], [0, 0, 0], [0, 0, 1]]
    )
    x = torch.randn(2, 24, 3, 3, requires_grad=True)
    (y := layer(x)).sum().backward()
    for tensor in (y, x.grad):
        assert [bool(part.any()) for part in tensor.chunk(3, 1)] == [True, False, True]


def test_a_closed_gate_skips_its_block():
    layer = BlockSparseLinear(32, 16, bias=False)
    layer.weight.data[0], layer.gates[0] = torch.nan, 0
    x = torch.randn(3, 32, requires_grad=True)
    (y := layer(x)).sum().backward()
    assert all(tensor.isfinite().all() for tensor in (y, x.grad))
    assert layer.weight.grad[0].all()


def test_the_normalisation_of_a_vanishing_output_has_no_second_term():
    layer = BlockSparseLinear(16, 16, bias=False, normalize=True)
    layer.weight.data[..., :4] *= 1e-9
    check_against_dense(layer, functional.linear, torch.randn(5, 16))


def test_threads_do_not_change_a_result_with_hubs():
    layer = BlockSparseLinear(1024, 1024, layout=layouts.barabasi_albert(64, 2, seed=0))
    x = torch.randn(200, 1024)
    with torch_threads(1):
        whole = layer(x)
    with torch_threads(3):
        assert all(torch.equal(layer(x[:rows]), whole[:rows]) for rows in (1, 2, 20, 200))


@pytest.mark.parametrize("share_weights", [False, True])
def test_sparse_lstm(share_weights):
    cell = SparseLSTMCell(5, 32, inner_steps=3, share_weights=share_weights, block=8, density=0.5)
    assert all(torch.equal(layer.dense_weight(), torch.eye(32)) for layer in cell.layers[2:])
    assert [int(norm.bias.mean().item()) for norm in cell.norms[-4:]] == [0, 1, 0, 0]
    for parameter in cell.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    matrices = [layer.weight.double() for layer in cell.layers[:2]]
    matrices += [scattered(layer, layer.weight.double()) for layer in cell.layers[2:]]
    if share_weights:
        matrices[2:3] *= 3

    def step(n, x):
        norm = cell.norms[n]
        return functional.layer_norm(
            x @ matrices[n].T, [32], norm.weight.double(), norm.bias.double()
        )

    def reference(x, h, c):
        t = step(4, step(3, step(2, h) * step(0, x)).add(step(1, x)).relu()).relu()
        c = step(6, t).sigmoid() * c + step(5, t).sigmoid() * step(8, t).tanh()
        return torch.cat([step(7, t).sigmoid() * c.tanh(), c])

    x, h, c = torch.randn(4, 5), torch.randn(4, 32), torch.randn(4, 32)
    run_both(lambda x, *state: torch.cat(cell(x, state)), reference, x, h, c)
    torch.testing.assert_close(cell(x), cell(x, (0 * h, 0 * c)))
    # With the whole update dropped, only the old memory is left.
    cell.dropout = 1
    assert not cell(x, (h, 0 * c))[1].any()
    assert cell(x, (h, c))[1].all()


def test_a_block_joins_the_channels_that_its_cell_names():
    layer = BlockSparseLinear(16, 24, bias=False, block=8, layout=[[0, 1, 1], [1, 0, 1]])
    expected = torch.zeros(16, 24)
    for block, (c, k) in zip(layer.weight.detach(), [(1, 0), (0, 1), (0, 2), (1, 2)], strict=True):
        expected[8 * c : 8 * c + 8, 8 * k : 8 * k + 8] = block
    assert torch.equal(layer(torch.eye(16)), expected)
    assert torch.equal(layer.to_dense().weight, expected.T)


def test_an_activation_may_work_in_place():
    layers = nn.Sequential(BlockSparseConv2d(16, 16, 3, padding=1), nn.ReLU(inplace=True))
    reference = nn.Sequential(layers[0].to_dense().double(), nn.ReLU())
    run_both(layers, reference, torch.randn(2, 16, 4, 4).to(memory_format=torch.channels_last))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: BlockSparseLinear(20, 32), "multiples of block 16"),
        (lambda: BlockSparseLinear(24, 24, block=12), "8, 16, 32 or 64"),
        (lambda: BlockSparseLinear(32, 32, density=2), "from 0 to 1"),
        (lambda: BlockSparseLinear(32, 32, layout=[[1]]), r"must be \[2, 2\].* not \[1, 1\]"),
        (lambda: BlockSparseLinear(32, 32)(torch.ones(2, 16)), r"\[..., 32\], but got \[2, 16\]"),
        (lambda: BlockSparseLinear(32, 32)(torch.ones(2, 32).double()), "must be float32"),
        (lambda: EdgeBias(4, 5, 3, padding="full"), "'same', 'valid'"),
        (lambda: EdgeBias(4, (5, 5), (3, 3, 3)), "each of 2 spatial axes"),
        (lambda: EdgeBias(4, (5, 5), 3, stride=(1, 2, 2, 1)), r"not \(1, 2, 2, 1\)"),
        (lambda: EdgeBias(4, 4, 3, output_size=3), "does not fit"),
        (lambda: BlockSparseLinear(32, 32, device="meta")(torch.ones(2, 32)), "on meta"),
        (lambda: BlockSparseConv1d(16, 16, 3, stride=0), "must be positive"),
        (lambda: BlockSparseConv1d(16, 16, 3)(torch.ones(2, 8, 5)), r"16, .*got \[2, 8, 5\]"),
        (lambda: BlockSparseConv1d(16, 16, 3, 2, "same").to_dense(), "no such 'same'"),
        (
            lambda: BlockSparseConvTranspose1d(16, 16, 3, 2)(torch.ones(16, 4), [12]),
            "gives 9 to 10",
        ),
        (lambda: SparseLSTMCell(4, 16, inner_steps=1), "at least 2"),
        (lambda: layouts.barabasi_albert(4, 4), "from 1 to 3, not 4"),
        (lambda: layouts.watts_strogatz(4, 2), "from 0 to 1, not 2"),
        (lambda: EdgeBias(4, 4, 3, 2, transposed=True, output_size=9), "does not fit"),
        (lambda: EdgeBias(4, 5, 3)(torch.ones(1, 4, 5, 6)), r"size \[5, 5\], but got"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        make()


@pytest.mark.parametrize(
    ("arguments", "classes", "positions"),
    [
        ({"input_size": (6, 7), "kernel_size": 3}, 8, 22),
        ({"input_size": 19, "kernel_size": 5}, 24, 136),
        ({"input_size": (4, 4, 4), "kernel_size": 3}, 26, 56),
        ({"input_size": 7, "kernel_size": 3, "stride": 2}, 8, 12),
        ({"input_size": 8, "kernel_size": 3, "dilation": 2}, 8, 48),
        ({"input_size": 4, "kernel_size": 3, "stride": 2, "transposed": True}, 3, 15),
        ({"input_size": (3,), "kernel_size": 3, "padding": "valid", "transposed": True}, 4, 4),
        ({"input_size": 5, "kernel_size": 3, "padding": "valid"}, 0, 0),
    ],
)
def test_edge_class_counts(arguments, classes, positions):
    layer = EdgeBias(2, **arguments)
    assert (layer.num_classes, layer.classes.count_nonzero()) == (classes, positions)
    x = torch.randn(3, 2, *layer.output_size)
    assert torch.equal(layer(x), x)


@given(
    st.integers(5, 8), st.integers(1, 3), st.integers(1, 2), st.integers(1, 2), st.integers(0, 2)
)
def test_edge_classes_group_the_taps_that_torch_loses(size, taps, stride, dilation, padding):
    geometry = {"stride": stride, "dilation": dilation, "padding": padding}
    kept = functional.unfold(torch.ones(1, 1, size, size + 1), taps, **geometry)[0].T.tolist()
    numbers = {(1.0,) * taps**2: 0}
    expected = [numbers.setdefault(tuple(survivors), len(numbers)) for survivors in kept]
    assert EdgeBias(1, (size, size + 1), taps, **geometry).classes.flatten().tolist() == expected


@given(
    st.integers(3, 6), st.integers(1, 4), st.integers(1, 3), st.integers(1, 2), st.integers(0, 1)
)
def test_transposed_edge_classes_group_the_taps_that_a_wider_input_would_add(
    size, taps, stride, dilation, padding
):
    def reached(cells):  # By position and tap.
        filters = torch.eye(taps)[None]
        return functional.conv_transpose1d(
            torch.ones(1, cells), filters, None, stride, padding, dilation=dilation
        ).T

    near = reached(size)
    lost = reached(size + 20)[10 * stride :][: len(near)] - near
    numbers = {(0.0,) * taps: 0}
    expected = [numbers.setdefault(tuple(row), len(numbers)) for row in lost.tolist()]
    layer = EdgeBias(1, (size,), taps, stride, dilation, padding, transposed=True)
    assert layer.classes.tolist() == expected


@pytest.mark.parametrize("size", [(5,), (6, 7), (3, 3, 4)])
@pytest.mark.parametrize("channels", [3, 20])
def test_edge_bias_and_its_gradients(size, channels):
    layer = EdgeBias(channels, size, 3)
    gain, bias = (nn.init.normal_(p).detach().double().requires_grad_() for p in layer.parameters())

    def reference(x):
        gains = functional.pad(gain, (0, 0, 1, 0), value=1)[layer.classes].movedim(-1, 0)
        return x * gains + functional.pad(bias, (0, 0, 1, 0))[layer.classes].movedim(-1, 0)

    run_both(layer, reference, torch.randn(19, channels, *size))
    assert_close(layer.gain.grad, gain.grad)
    assert_close(layer.bias.grad, bias.grad)


@given(
    st.sampled_from([3, 8, 20]), st.sampled_from([1, 5, 40]), st.booleans(), st.booleans(), formats
)
def test_batch_norm_relu(channels, batch, has_residual, training, memory_format):
    layer, plain = BatchNormReLU(channels), nn.BatchNorm2d(channels).double()
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    plain.load_state_dict(layer.state_dict())
    shape = (batch, channels, 6, 7)
    inputs = [(torch.randn(shape) + 3).to(memory_format=memory_format), torch.randn(shape)]
    run_both(
        layer.train(training),
        lambda x, residual=0: torch.relu(plain.train(training)(x) + residual),
        *inputs[: 1 + has_residual],
    )
    for name, tensor in plain.state_dict(keep_vars=True).items():
        ours = layer.state_dict(keep_vars=True)[name]
        assert_close(*((ours.grad, tensor.grad) if ours.requires_grad else (ours, tensor.double())))


@pytest.mark.parametrize("momentum", [None, 0, 0.3])
def test_running_statistics_follow_torch(momentum):
    layer, plain = BatchNormReLU(8, momentum=momentum), nn.BatchNorm2d(8, momentum=momentum)
    for offset in range(3):
        x = torch.randn(4, 8, 3, 3) + offset
        layer(x)
        plain(x)
    torch.testing.assert_close(layer.state_dict(), plain.state_dict())
