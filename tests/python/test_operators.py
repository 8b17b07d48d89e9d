"""The operators under torch's own checks and tracers."""

import copy

import pytest
import torch
from torch import nn

import elf.nn

LAYOUT = torch.tensor([[1, 0, 1], [1, 1, 0]], dtype=torch.bool)
GATES = torch.tensor([1, 0, 0.5, 1])


def leaf(*shape, last=False):
    x = torch.randn(shape)
    return (x.movedim(1, -1).contiguous().movedim(-1, 1) if last else x).requires_grad_()


def classes():
    return elf.nn.EdgeBias(1, (3, 4), 3).classes


CALLS = [
    ("sparse_linear", lambda: (leaf(2, 3, 16), leaf(4, 8, 8), leaf(24), LAYOUT, GATES)),
    (
        "sparse_conv",
        lambda: (
            leaf(2, 16, 5, 4),
            leaf(4, 3, 3, 8, 8),
            leaf(24),
            LAYOUT,
            None,
            [1],
            [],
            [1],
            False,
            [],
            [],
        ),
    ),
    (
        "sparse_conv",
        lambda: (
            leaf(2, 16, 5, last=True),
            leaf(4, 2, 8, 8),
            None,
            LAYOUT,
            GATES,
            [2],
            [1],
            [1],
            True,
            [1],
            [],
        ),
    ),
    ("l2_normalize", lambda: (leaf(4, 2, 8, 8), leaf(24), LAYOUT)),
    ("edge_bias", lambda: (leaf(2, 5, 3, 4, last=True), leaf(8, 5), leaf(8, 5), classes())),
    ("batch_norm_relu", lambda: (leaf(2, 5, 3, 4), leaf(5), leaf(5), leaf(2, 5, 3, 4), 1e-5)),
]


@pytest.mark.parametrize(("name", "arguments"), CALLS, ids=[name for name, _ in CALLS])
def test_opcheck(name, arguments):
    results = torch.library.opcheck(getattr(torch.ops.elf, name).default, arguments())
    assert set(results.values()) == {"SUCCESS"}


class Everything(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            elf.nn.BlockSparseConv2d(16, 16, 3, 2, "same", block=8, density=0.75, normalize=True),
            elf.nn.EdgeBias(16, (4, 5), 3, 2),
            elf.nn.BatchNormReLU(16),
            elf.nn.BlockSparseConvTranspose2d(16, 8, 2, block=8),
            nn.Flatten(),
        )
        self.cell = elf.nn.SparseLSTMCell(96, 16, inner_steps=2, block=8, density=0.75)
        self.body[0].prune(0.3)

    def forward(self, x):
        return self.cell(self.body(x))[0]


def test_torch_compile_trains_as_eager_does():
    network = Everything()
    twin = copy.deepcopy(network)
    # Inductor treats the operators as opaque calls, and takes a minute to build the rest.
    compiled = torch.compile(twin, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows in (3, 5):
        x = torch.randn(rows, 16, 4, 5)
        for run in (network, compiled):
            run(x).square().sum().backward()
    for ours, theirs in zip(twin.parameters(), network.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-4, atol=1e-4)


def test_torch_export_and_elf_compile_take_any_batch(tmp_path):
    network, x = Everything().eval(), torch.randn(7, 16, 4, 5)
    program = torch.export.export(network, (x[:2],), dynamic_shapes=({0: torch.export.Dim("n")},))
    torch.export.save(program, tmp_path / "program.pt2")
    torch.testing.assert_close(torch.export.load(tmp_path / "program.pt2").module()(x), network(x))
    torch.testing.assert_close(elf.compile(network, x[:2])(x), network(x), rtol=1e-4, atol=1e-4)
