"""Compiled models, against the modules that they came from in float64."""

import copy
import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from models_support import Function, assert_same, reasons, shaken
from torch import nn
from torch.nn import functional

import elf
from elf.networks import BoardNetwork, ResidualBlock
from elf.nn import BlockSparseConv2d, BlockSparseLinear, EdgeBias


@pytest.mark.parametrize(("density", "size"), [(1, (9, 9)), (0.25, (6, 7)), (0.5, (19, 19))])
def test_a_tower_fuses_into_one_plan_and_matches_float64(density, size):
    tower = shaken(nn.Sequential(*(ResidualBlock(64, density) for _ in range(3))))
    exact = copy.deepcopy(tower)
    for block in exact:
        block.first, block.second = block.first.to_dense(), block.second.to_dense()
    x = torch.randn(11, 64, *size)
    model = elf.compile(tower, (x[:1],), threads=2)
    (segment,) = model.report().segments
    assert (segment.compiled, segment.steps) == (True, 6)

    whole, expected = model(x), exact.double()(x.double())
    assert (whole - expected).abs().max() / expected.abs().max() < 2e-5
    for rows in range(11):
        assert torch.equal(model(x[:rows]), whole[:rows])
    assert torch.equal(model(x.to(memory_format=torch.channels_last)), whole)
    assert torch.equal(model(x.numpy()[::2]), whole[::2])


PIECES = {
    "sparse": lambda: BlockSparseConv2d(16, 16, 3, padding=1, block=8, density=0.5),
    "dense": lambda: nn.Conv2d(16, 16, 3, padding="same"),
    "pointwise": lambda: nn.Conv2d(16, 16, 1),
    "norm": lambda: nn.BatchNorm2d(16),
    "edge": lambda: EdgeBias(16, (4, 5), 3),
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "foreign": nn.Softsign,
    "sigmoid": nn.Sigmoid,
    "across": lambda: nn.Linear(5, 5),
    "fold": lambda: Function(lambda _, x: x.reshape(-1, 5, 64).relu().reshape(-1, 16, 4, 5)),
    "add": nn.Identity,
}
picks = st.integers(0, 3)


@pytest.mark.filterwarnings("ignore:only .* of the operations")
@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from(list(PIECES)), picks, picks), min_size=5, max_size=14), picks
)
def test_any_wiring_keeps_its_meaning(wiring, extra_output):
    """Values are shared, summed and left to LibTorch at random, to try fusion and memory reuse."""

    def run(layers, x):
        values = [x]
        for layer, (kind, first, second) in zip(layers.values(), wiring, strict=True):
            y = layer(values[-1 - first // 3 % len(values)])
            values.append(y + values[-1 - second % len(values)] if kind == "add" else y)
        return values[-1], values[-1 - extra_output]

    layers = {f"layer{index}": PIECES[kind]() for index, (kind, _, _) in enumerate(wiring)}
    module = shaken(Function(run, **layers))
    x = torch.randn(13, 16, 4, 5)
    model = elf.compile(module, x)
    assert model.report().check == "passed"
    assert_same(model(x), module(x))


def squeeze_and_excite(layers, x):
    y = layers["conv"](x).relu()
    gate = layers["linear"](y.mean((2, 3))).sigmoid()
    return {"out": (y * gate[:, :, None, None]).view(x.shape[0] * 2, -1), "best": gate.argmax(1)}


def attention(layers, tokens, mask):
    query, key = layers["linear"](layers["embed"](tokens)).chunk(2, dim=-1)
    scores = (query @ key.mT / 2).masked_fill(~mask[:, None], -torch.inf)
    return functional.layer_norm(scores.softmax(-1), [5]) + torch.arange(5), scores.max(-1).indices


@pytest.mark.parametrize(
    ("make", "inputs"),
    [
        (
            lambda: Function(
                squeeze_and_excite, conv=nn.Conv2d(3, 6, 3, padding=1), linear=nn.Linear(6, 6)
            ),
            lambda rows: (torch.randn(rows, 3, 5, 4),),
        ),
        (
            lambda: Function(
                attention, embed=nn.Embedding(9, 16), linear=BlockSparseLinear(16, 32)
            ),
            lambda rows: (torch.randint(9, (rows, 5)), (torch.arange(5) < 4).expand(rows, 5)),
        ),
        (
            lambda: nn.Sequential(
                BlockSparseConv2d(16, 16, 5, 2, block=8, density=0.5),
                nn.MaxPool2d(2),
                nn.PReLU(),
                nn.Flatten(),
                nn.Dropout(),
                nn.Linear(16, 11),
                nn.BatchNorm1d(11),
                nn.ReLU(),
                nn.Linear(11, 3),
            ),
            lambda rows: (torch.randn(rows, 16, 9, 9),),
        ),
    ],
)
def test_other_operations_run_through_libtorch(make, inputs, tmp_path):
    module = shaken(make())
    elf.compile(module, inputs(2)).save(tmp_path / "model")
    model = elf.load(tmp_path / "model")
    assert model.report().compiled_share < 1
    assert all(reason in str(model.report()) for reason in reasons(model).values())
    for rows in (1, 2, 7, 80):
        arguments = inputs(rows)
        assert_same(model(*arguments), module(*arguments))


def test_new_weights_equal_a_fresh_compilation():
    boards = torch.randint(2, (5, 4, 6, 7), dtype=torch.uint8)
    old, new = (shaken(BoardNetwork("connect4", channels=64, density=0.5)) for _ in range(2))
    model = elf.compile(old, boards)
    assert model.report().compiled_share == 1
    assert_same(model(boards), old(boards))
    with pytest.raises(elf.Error, match="the new weights lack"):
        model.update(nn.Sequential(new))
    model.update(new)
    torch.testing.assert_close(model(boards), elf.compile(new, boards)(boards), rtol=0, atol=0)


def test_bad_use_is_named(model_path):
    with pytest.raises(elf.Error, match=r"call \.eval\(\)"):
        elf.compile(nn.BatchNorm1d(3), torch.ones(2, 3))
    with pytest.raises(elf.Error, match=r"must be uint8 \[batch, 4, 6, 7\], not float32"):
        elf.load(model_path)(torch.ones(2, 4, 6, 7))
    with pytest.raises(elf.Error, match="takes 1 input"):
        elf.load(model_path)()


def test_importing_elf_does_not_import_torch():
    code = "import sys, elf; print(elf.Game('connect4').moves, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "7 False\n"
