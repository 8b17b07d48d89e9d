"""Layouts, initialisers, pruning, compaction and conversion."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import elf
from elf.nn import BlockSparseConv2d, BlockSparseLinear, layouts

seeds = st.integers(0, 1000)


@given(st.integers(2, 40), st.integers(1, 39), seeds)
def test_barabasi_albert(n, m, seed):
    m = 1 + m % (n - 1)
    grid = layouts.barabasi_albert(n, m, seed)
    assert grid.sum() == 2 * m * (n - m) + m * m + n - m
    assert torch.equal(grid, grid.T)
    assert grid.diagonal().all()
    assert grid[: m + 1, : m + 1].all()
    assert (grid.tril(-1).sum(1)[m:] == m).all()


def test_barabasi_albert_prefers_hubs():
    # Uniform attachment would give the oldest nodes about 2 + 2 ln 1000 = 16 links.
    assert layouts.barabasi_albert(2000, 2, seed=0).sum(0).max() > 50


@given(st.integers(1, 30), st.integers(0, 14), st.sampled_from([0, 0.2, 1]), seeds)
def test_watts_strogatz(n, m, p, seed):
    m %= (n + 1) // 2
    grid = layouts.watts_strogatz(n, m, p, seed)
    assert grid.sum() == n * (2 * m + 1)
    assert torch.equal(grid, grid.T)
    assert grid.diagonal().all()


@pytest.mark.parametrize("p", [0, 0.2, 1])
def test_watts_strogatz_moves_its_share_of_the_ring(p):
    gaps = (torch.arange(500)[:, None] - torch.arange(500)) % 500
    ring = layouts.watts_strogatz(500, 3, p, seed=1)[(gaps >= 1) & (gaps <= 3)]
    assert ring.float().mean() == pytest.approx(1 - p, abs=0.04)


def test_generators_are_seeded_and_report_density():
    for make, arguments in [
        (layouts.random, (8, 12, 0.25)),
        (layouts.balanced, (8, 12, 0.25)),
        (layouts.barabasi_albert, (12, 2)),
        (layouts.watts_strogatz, (12, 2, 0.5)),
    ]:
        assert torch.equal(make(*arguments, seed=1), make(*arguments, seed=1))
        assert not torch.equal(make(*arguments, seed=1), make(*arguments, seed=2))
        assert not torch.equal(make(*arguments), make(*arguments))
    assert BlockSparseLinear(128, 192, layout=layouts.random(8, 12, 0.25)).density == 0.25
    assert layouts.balanced(8, 8, 0.25).diagonal().all()
    assert layouts.dense(2, 3).all()
    assert layouts.picture([[1, 0, 1, 0], [1, 1, 0, 0], [0, 1, 0, 0]]) == "█▄▀·\n·▀··"


def test_identity():
    layer = BlockSparseConv2d(16, 32, 3, padding=1, bias=False, block=8)
    layer.init_identity(3)
    x = torch.randn(2, 16, 4, 4)
    torch.testing.assert_close(layer(x), 3 * x.repeat(1, 2, 1, 1))


@pytest.mark.parametrize("shape", [(2, 4), (4, 2)])
def test_orthogonal(shape):
    sizes = [16 * side for side in shape]
    full = BlockSparseLinear(*sizes)
    full.init_orthogonal(2)
    torch.testing.assert_close(torch.linalg.svdvals(full.dense_weight()), torch.full([32], 2.0))
    layout = layouts.random(*shape, 0.7, seed=0)
    layout[:, 0] = False
    sparse = BlockSparseConv2d(*sizes, 2, layout=layout)
    sparse.init_orthogonal()
    for rows, used in zip(sparse.dense_weight().flatten(1).split(16), layout.any(0), strict=True):
        torch.testing.assert_close(rows @ rows.T, used * torch.eye(16))


def test_pruning_keeps_the_best_blocks_and_may_reopen():
    layer = BlockSparseLinear(40, 8, block=8)
    layer.weight.data.zero_()[:, 0, 0] = torch.tensor([2, -5, 2, 1, 2])
    layer.weight.data[3] = 1

    def gates(*arguments, **keywords):
        layer.prune(*arguments, **keywords)
        return layer.gates.tolist()

    assert gates(0.5) == [1, 1, 1, 0, 0]  # 2.5 rounds up, and ties go to the first.
    assert gates(-1) == [1, 1, 1, 0, 0]
    assert gates(0.6, score="l2") == [0, 1, 0, 1, 0]
    assert gates(threshold=2) == [1, 1, 1, 0, 1]
    assert gates(1) == [0] * 5
    layer.compact()
    assert torch.equal(layer(torch.randn(40)), layer.bias)
    for bad in (
        {},
        {"sparsity": 0.5, "threshold": 1},
        {"sparsity": 2},
        {"sparsity": 0, "score": "l1"},
    ):
        with pytest.raises(ValueError, match=r"exactly one|at most 1|'max' or 'l2'"):
            layer.prune(**bad)


@pytest.mark.parametrize("normalize", [False, True])
def test_compaction_keeps_the_function(normalize):
    layer = BlockSparseConv2d(
        16, 24, 3, block=8, layout=[[0, 1, 1], [1, 1, 1]], normalize=normalize
    )
    layer.gates.copy_(torch.tensor([1, 0, 0.5, -2, 0]))
    x = torch.randn(2, 16, 5, 5)
    before = layer(x)
    assert layer.compact().tolist() == [0, -1, 1, 2, -1]
    assert layer.layout.tolist() == [[0, 0, 1], [1, 1, 0]]
    assert layer.gates.tolist() == [1, 1, 1]
    torch.testing.assert_close(layer(x), before)


@pytest.mark.parametrize("make", [torch.optim.Adam, lambda p: torch.optim.SGD(p, 0.1, 0.9)])
def test_training_goes_on_after_compaction_as_it_would_behind_closed_gates(make):
    gated = nn.Sequential(BlockSparseLinear(32, 64), nn.Tanh(), BlockSparseLinear(64, 32))
    compacted, x = copy.deepcopy(gated), torch.randn(9, 32)
    for network in (gated, compacted):
        optimiser = make(network.parameters())
        for step in range(6):
            loss = (network(x) - x).square().mean()  # Its graph is still alive at the compaction.
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            if step == 2:
                elf.nn.prune(network, 0.5)
                if network is compacted:
                    elf.nn.compact(network, optimiser)
    assert [len(network[0].weight) for network in (gated, compacted)] == [8, 4]
    torch.testing.assert_close(compacted(x), gated(x))


def test_the_layout_and_the_gates_are_part_of_the_state():
    first, second = (BlockSparseLinear(128, 128, density=d) for d in (0.25, 0.5))
    first.prune(0.5)
    x, weight = torch.randn(3, 128), second.weight
    second(x)
    second.load_state_dict(first.state_dict())
    assert (second.density, second.weight is weight) == (0.125, True)
    assert torch.equal(second(x), first(x))
    twin = copy.deepcopy(first)
    first.compact()
    assert torch.equal(twin(x), second(x))
    with pytest.raises(RuntimeError, match="size mismatch"):
        BlockSparseLinear(64, 128).load_state_dict(first.state_dict())


def test_sparsify_keeps_the_largest_blocks_of_what_it_can_convert():
    network = nn.Sequential(
        nn.Conv2d(3, 16, 3),
        nn.ConvTranspose2d(16, 32, 3, 2, 1, 1, bias=False),
        nn.Conv2d(32, 32, 1, groups=2),
        nn.Conv2d(32, 16, 3, padding="same", dilation=2),
        nn.Flatten(),
        nn.Linear(256, 16),
    )
    x = torch.randn(2, 3, 4, 4)
    for layer in (network[1], network[3], network[5]):
        layer.weight.data[:, layer.weight.shape[1] // 2 :] = 0
    expected, sparse = network(x), elf.nn.sparsify(network, 0.5, block=8)
    assert [getattr(layer, "density", None) for layer in sparse] == [
        None,
        0.5,
        None,
        0.5,
        None,
        0.5,
    ]
    torch.testing.assert_close(sparse(x), expected)
    assert type(network[5]) is nn.Linear
    with pytest.raises(ValueError, match="multiples of block 64"):
        elf.nn.sparsify(network, 0.5, block=64)


def test_a_sparsified_transformer_runs_in_evaluation():
    encoder = nn.TransformerEncoder(
        nn.TransformerEncoderLayer(32, 2, 64, batch_first=True), 1
    ).eval()
    x = torch.randn(2, 5, 32)
    with torch.no_grad():
        torch.testing.assert_close(elf.nn.sparsify(encoder, 1)(x), encoder(x))
