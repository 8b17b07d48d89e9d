"""Comparisons of layers and their gradients with dense float64 maths."""

import torch
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from elf.nn import layouts

sides = st.integers(1, 3)
TOLERANCES = {torch.float32: 2e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def assert_close(actual, exact, dtype=torch.float32):
    scale = max(1, exact.abs().max().item()) if exact.numel() else 1
    torch.testing.assert_close(actual.double(), exact, rtol=0, atol=TOLERANCES[dtype] * scale)


def run_both(layer, reference, *inputs):
    """Compares outputs and input gradients, and leaves the parameters' gradients in place."""
    ours = [x.detach().requires_grad_() for x in inputs]
    theirs = [x.detach().double().requires_grad_() for x in inputs]
    output, exact = layer(*ours), reference(*theirs)
    assert_close(output, exact, output.dtype)
    gradient = torch.randn_like(output)
    output.backward(gradient)
    exact.backward(gradient.double())
    for x, y in zip(ours, theirs, strict=True):
        assert_close(x.grad, y.grad, output.dtype)
    return output


@st.composite
def sparsities(draw, blocks):
    """The channels and keywords of a layer: empty, of one block, full, random or with hubs."""
    block = draw(st.sampled_from(blocks))
    layout = draw(
        st.builds(
            layouts.random, sides, sides, st.sampled_from([0, 0.01, 0.5, 1]), st.integers(0, 9)
        )
    )
    if block == 8 and draw(st.booleans()):
        layout = layouts.random(14, 14, 0.03, seed=draw(st.integers(0, 9)))
        layout[3] = layout[:, 5] = True
    keywords = {"bias": draw(st.booleans()), "normalize": draw(st.booleans())}
    return [side * block for side in layout.shape], {"block": block, "layout": layout, **keywords}


def scattered(layer, blocks):
    """By the documented order, one block at a time."""
    b = layer.block
    dense = blocks.new_zeros(*(side * b for side in layer.layout.T.shape), *blocks.shape[1:-2])
    for (k, c), block in zip(layer.layout.T.nonzero().tolist(), blocks.unbind(), strict=True):
        dense[k * b : (k + 1) * b, c * b : (c + 1) * b] = block.movedim((-1, -2), (0, 1))
    return dense + 0 * blocks.sum()


def check_against_dense(layer, function, x, gated=False):
    """`function` takes the input, a dense weight and the bias."""
    if gated:
        layer.gates.copy_(torch.tensor([0, 1, -0.5])[torch.randint(3, layer.gates.shape)])
    if layer.gain is not None:
        nn.init.normal_(layer.gain)
    exact = {name: p.detach().double().requires_grad_() for name, p in layer.named_parameters()}
    weight = scattered(layer, exact["weight"])
    if layer.gain is not None:
        rows = functional.normalize(weight.flatten(1), eps=1e-6)
        weight = (exact["gain"][:, None] * rows).reshape(weight.shape)
    gates = scattered(layer, layer.gates.expand(*layer.weight.shape[1:], -1).movedim(-1, 0))
    # A closed block adds nothing, and gets the gradient of an open one.
    weight = torch.where(gates == 0, weight - weight.detach(), weight * gates)
    output = run_both(layer, lambda x: function(x, weight, exact.get("bias")), x)
    for name, parameter in layer.named_parameters():
        assert_close(parameter.grad, exact[name].grad, x.dtype)
    return output
