"""The layers' CUDA kernels against dense float64 maths, on a GPU and on a simulated one."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from layers_support import TOLERANCES, assert_close, check_against_dense, run_both, sparsities
from torch import nn
from torch.nn import functional

import elf
from elf.networks import BoardNetwork
from elf.nn import BlockSparseConv2d, BlockSparseLinear, EdgeBias, layouts
from elf.nn.convolution import CONVOLUTIONS

OPERATORS = (
    *("sparse_linear", "sparse_conv", "sparse_gradients", "l2_normalize"),
    *("l2_normalize_gradients", "edge_bias", "edge_bias_gradients"),
)
dtypes = st.sampled_from(list(TOLERANCES))


@pytest.fixture(scope="module")
def device(gpu):
    """For the simulator, tensors on the CPU take the operators' way for CUDA."""
    library = torch.library.Library("elf", "FRAGMENT")
    for name in OPERATORS if gpu == "cpu" else ():
        kernel = torch.library.get_kernel(f"elf::{name}", "CUDA")
        library.impl(name, kernel.call_boxed, "CPU", with_keyset=True, allow_override=True)
    yield gpu
    library._destroy()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("block", [8, 16, 32, 64])
def test_every_size_of_tile_in_every_precision(device, block, dtype):
    layout = layouts.balanced(5, 4, 0.3, seed=1)
    layer = BlockSparseLinear(5 * block, 4 * block, block=block, layout=layout).to(device)
    check_against_dense(layer, functional.linear, torch.randn(261, 5 * block).to(device, dtype))


@given(sparsities([8, 16, 32, 64]), st.sampled_from([(), (0,), (7,), (2, 3), (70,)]), dtypes)
def test_linear_with_gates_and_normalisation(device, sparsity, batch, dtype):
    (inputs, outputs), keywords = sparsity
    layer = BlockSparseLinear(inputs, outputs, **keywords).to(device)
    # The offset leaves the input off every boundary.
    x = torch.randn(1 + torch.Size(batch).numel() * inputs).to(device, dtype)[1:]
    check_against_dense(layer, functional.linear, x.view(*batch, inputs), gated=True)


@pytest.mark.parametrize("kind", CONVOLUTIONS)
@settings(max_examples=10)
@given(data=st.data(), batch=st.sampled_from([0, 1, 3]), last=st.booleans(), dtype=dtypes)
def test_convolution(device, kind, data, batch, last, dtype):
    def draw(low, high):
        return data.draw(st.tuples(*[st.integers(low, high)] * kind.rank))

    (inputs, outputs), keywords = data.draw(sparsities([8, 16] if kind.rank == 3 else [8, 16, 32]))
    taps, size = draw(1, 2 if kind.rank == 3 else 3), draw(3, 3 + 4 // kind.rank**2)
    geometry = {"stride": draw(1, 2), "padding": draw(1, 1), "dilation": draw(1, 2)}
    name = f"conv{'_transpose' * kind.transposed}{kind.rank}d"

    def function(x, weight, bias):
        weight = weight.transpose(0, 1) if kind.transposed else weight
        return getattr(functional, name)(x, weight, bias, **geometry)

    layer = kind(inputs, outputs, taps, **geometry, **keywords).to(device)
    x = torch.randn(batch, *size, inputs).to(device, dtype).movedim(-1, 1)
    output = check_against_dense(layer, function, x if last else x.contiguous(), gated=True)
    assert (output.movedim(1, -1) if last else output).is_contiguous()


def test_a_convolution_whose_weight_gradient_is_shared_out(device):
    layer = BlockSparseConv2d(16, 8, 3, padding=1, block=8).to(device)

    def function(x, weight, bias):
        return functional.conv2d(x, weight, bias, padding=1)

    check_against_dense(layer, function, torch.randn(7, 16, 9, 9).to(device, torch.float16))


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_edge_bias(device, dtype):
    layer = EdgeBias(6, (4, 5), 3).to(device)
    exact = [nn.init.normal_(p).detach().double().requires_grad_() for p in layer.parameters()]

    def reference(x):
        gain, bias = (p[layer.classes.long() - 1].movedim(-1, 0) for p in exact)
        return torch.where(layer.classes > 0, gain * x + bias, x)

    assert run_both(layer, reference, torch.randn(3, 6, 4, 5).to(device, dtype)).dtype == dtype
    for ours, theirs in zip(layer.parameters(), exact, strict=True):
        assert_close(ours.grad, theirs.grad, dtype)


@pytest.mark.cuda
def test_a_network_trains_in_mixed_precision_on_any_stream_and_is_pruned():
    network = BoardNetwork("connect4", density=0.5, edge_bias=True)
    boards = torch.randint(2, (32, *elf.Game("connect4").observations[0].shape))
    ours = copy.deepcopy(network).cuda()
    expected = network(boards)["policy"]
    with torch.cuda.stream(torch.cuda.Stream()), torch.autocast("cuda", torch.float16):
        policy = ours(boards.cuda())["policy"]
        policy.float().square().sum().backward()
        torch.cuda.current_stream().synchronize()
    torch.testing.assert_close(policy.float().cpu(), expected, rtol=0, atol=0.03)
    layer = ours.tower[0].first
    assert (layer.layout.device.type, layer.weight.grad.dtype) == ("cpu", torch.float32)

    layer.prune(0.5)
    before = ours.eval()(boards.cuda())["policy"]
    elf.nn.compact(ours)
    assert layer.density == 0.25
    torch.testing.assert_close(ours(boards.cuda())["policy"], before, rtol=0, atol=1e-3)
