"""The layers and their gradients, against dense float64 maths."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from elf.nn import BatchNormReLU, BlockSparseConv2d, BlockSparseLinear, EdgeBias

sides = st.integers(1, 3)
densities = st.sampled_from([0, 0.3, 0.6, 1])
formats = st.sampled_from([torch.contiguous_format, torch.channels_last])


def assert_close(actual, exact):
    scale = max(1, exact.abs().max().item()) if exact.numel() else 1
    torch.testing.assert_close(actual.double(), exact, rtol=0, atol=2e-5 * scale)


def run_both(layer, reference, *inputs):
    """Compares outputs and input gradients, and leaves the parameters' gradients in place."""
    ours = [x.detach().requires_grad_() for x in inputs]
    theirs = [x.detach().double().requires_grad_() for x in inputs]
    output, exact = layer(*ours), reference(*theirs)
    assert_close(output, exact)
    gradient = torch.randn_like(output)
    output.backward(gradient)
    exact.backward(gradient.double())
    for x, y in zip(ours, theirs, strict=True):
        assert_close(x.grad, y.grad)
    return output


def check_against_dense(layer, x):
    dense = layer.to_dense().double()
    output = run_both(layer, dense, x)
    assert_close(layer.weight.grad, layer.gather(dense.weight.grad))
    if layer.bias is not None:
        assert_close(layer.bias.grad, dense.bias.grad)
    return output


@given(
    sides,
    sides,
    st.sampled_from([8, 16, 32, 64]),
    densities,
    st.booleans(),
    st.sampled_from([(), (0,), (1,), (7,), (2, 3), (150,)]),
)
def test_linear(inputs, outputs, block, density, bias, batch):
    layer = BlockSparseLinear(inputs * block, outputs * block, bias, block=block, density=density)
    check_against_dense(layer, torch.randn(*batch, inputs * block))


@given(
    sides,
    sides,
    st.sampled_from([8, 16, 32]),
    densities,
    st.sampled_from([1, 3]),
    st.tuples(st.integers(0, 9), st.integers(1, 12), st.integers(2, 12)),
    formats,
)
def test_convolution(inputs, outputs, block, density, side, size, memory_format):
    layer = BlockSparseConv2d(
        inputs * block, outputs * block, side, padding=side // 2, block=block, density=density
    )
    x = torch.randn(size[0], inputs * block, *size[1:]).to(memory_format=memory_format)
    assert check_against_dense(layer, x).is_contiguous(memory_format=memory_format)


@pytest.mark.parametrize("geometry", [(3, 2, 1), (5, 1, "same"), (3, 1, 0), ((1, 3), 1, 2, 2)])
def test_other_geometries(geometry):
    layer = BlockSparseConv2d(16, 24, *geometry, block=8, density=0.5)
    check_against_dense(layer, torch.randn(2, 16, 7, 6))


def test_a_block_joins_the_channels_that_its_cell_names():
    layer = BlockSparseLinear(16, 24, bias=False, block=8, layout=[[0, 1, 1], [1, 0, 1]])
    expected = torch.zeros(16, 24)
    for block, (c, k) in zip(layer.weight.detach(), [(1, 0), (0, 1), (0, 2), (1, 2)], strict=True):
        expected[8 * c : 8 * c + 8, 8 * k : 8 * k + 8] = block
    assert torch.equal(layer(torch.eye(16)), expected)
    assert torch.equal(layer.to_dense().weight, expected.T)


def test_the_layout_is_part_of_the_state():
    first, second = (BlockSparseLinear(128, 128, density=0.25, seed=seed) for seed in (1, 2))
    assert first.density == 0.25
    assert not torch.equal(first.layout, second.layout)
    second.load_state_dict(first.state_dict())
    x = torch.randn(3, 128)
    assert torch.equal(second(x), first(x))
    assert torch.equal(copy.deepcopy(first)(x), first(x))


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
        (lambda: BlockSparseLinear(32, 32, layout=[[1]]), r"must be \(2, 2\)"),
        (lambda: BlockSparseLinear(32, 32)(torch.ones(2, 16)), r"\[..., 32\], but got \[2, 16\]"),
        (lambda: BlockSparseLinear(32, 32)(torch.ones(2, 32).double()), "must be float32"),
        (lambda: EdgeBias(4, 5, 3, padding="full"), "'same', 'valid'"),
        (lambda: EdgeBias(4, (5, 5), (3, 3, 3)), "number of axes"),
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
