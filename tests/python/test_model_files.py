"""A model file may say anything, and gets an error or a harmless result."""

import contextlib
import json
import random

import pytest
import safetensors
import torch
from models_support import Function, assert_same, edited
from torch import nn

import elf

BOARD = torch.zeros(1, 4, 6, 7, dtype=torch.uint8)


def test_the_file_is_plain_safetensors(model_path):
    with safetensors.safe_open(model_path, "pt") as file:
        assert file.metadata()["version"] == "1"
        assert json.loads(file.metadata()["game_spec"])["observations"][0]["shape"] == [4, 6, 7]
        assert file.get_tensor("tower.0.first.layout").sum() == 2
    assert elf.load(model_path).game == "connect4"


def last_is(op, **arguments):
    return lambda graph, _: graph["operations"][-1].update(op=op, arguments=arguments)


def weight_is(name, tensor):
    return lambda _, tensors: tensors.update({name: tensor})


def shape_is(shape):
    return lambda graph, _: graph["operations"][1]["outputs"][0].update(shape=shape)


def many_of_varying_size(graph, _):
    names = [f"wide{n}" for n in range(17)]
    graph["operations"] += [
        {
            "op": "aten.expand.default",
            "arguments": {"self": {"value": graph["outputs"][1]["value"]}, "size": [2**26, -1]},
            "outputs": [{"name": name, "dtype": "float32", "shape": [None, "batch"]}],
        }
        for name in names
    ]
    graph["outputs"] = [{"value": name} for name in names]
    graph["returns"] = list(range(len(names)))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (last_is("aten.from_file.default"), "not on the list of pure tensor operators"),
        (last_is("aten.arange.default", end=2**40), "and the limit is"),
        (last_is("aten.arange.default", end=5), r"must be float32 \[batch\]"),
        (
            weight_is("tower.0.first.layout", torch.ones(2, 2).bool()),
            "layout has 4 blocks, but .* 2",
        ),
        (weight_is("stem_norm.running_mean", torch.ones(1)), "statistics do not fit"),
        (weight_is("tower.0.first.gates", torch.ones(1)), r"gates must have the shape \[2\]"),
        (shape_is(["batch", 2**20, 2**20]), "more than 67108864 elements"),
        (shape_is(["batch", 0, 2**26, 2**26]), r"more than 2\^40"),
        (shape_is([1] * 17), "more than 16 axes"),
        (weight_is("stem_norm.running_mean", torch.ones([1] * 17)), "more than 16 axes"),
        (many_of_varying_size, "more than 1073741824 elements a row in all"),
        (last_is("aten.arange.default", end=1, dtype=-1), "'dtype' must be a dtype"),
        (last_is("aten.arange.default", end=1, layout=1), "cannot choose a 'layout'"),
        (lambda graph, _: graph.update(returns=[0, 7]), "does not number its outputs"),
    ],
)
def test_a_bad_file_is_named(model_path, tmp_path, edit, cause):
    with pytest.raises(elf.Error, match=cause):
        elf.load(edited(model_path, tmp_path / "model", edit))(BOARD)


def test_what_libtorch_leaves_unchecked_is_checked(tmp_path):
    def function(layers, x, n):
        return layers["lstm"](x)[0], n.div(-1, rounding_mode="trunc")

    module = Function(function, lstm=nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True))
    x, n = torch.randn(2, 5, 3), torch.tensor([7, -(2**63)])
    with pytest.warns(UserWarning, match="of the operations"):
        model = elf.compile(module, (x, n // 2), no_fuse="layers.lstm")
    assert_same(model(x, n // 2), module(x, n // 2))
    with pytest.raises(elf.Error, match="/ -1 overflows"):
        model(x, n)
    model.save(tmp_path / "model")
    shrink = weight_is("layers.lstm.weight_ih_l1_reverse", torch.ones(16, 3))
    with pytest.raises(elf.Error, match="its weights or its state do not fit"):
        elf.load(edited(tmp_path / "model", tmp_path / "bad", shrink))(x, n // 2)


def test_names_stay_text(model_path, tmp_path, program):
    def rename(graph, _):
        graph["inputs"][0]["name"] = "a\x1b[2J\nb"
        graph["operations"][0]["arguments"]["self"]["value"] = "a\x1b[2J\nb"

    assert "a?[2J?b" in program.output("inspect", edited(model_path, tmp_path / "model", rename))


def numbers_in(node):
    for key, item in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(item, dict | list):
            yield from numbers_in(item)
        elif type(item) is int:
            yield node, key


def test_no_change_of_a_number_or_of_a_weights_size_crashes(tmp_path):
    def function(layers, tokens):
        x = layers["body"](layers["embed"](tokens).permute(0, 3, 1, 2))
        y = layers["lstm"](torch.cat([x[:, :, 1:], x.flip(3)], 2).flatten(2))[0]
        return (y @ y.mT).softmax(1).amax(2)

    body = nn.Sequential(
        *(nn.Conv2d(3, 8, 2, 2, 1), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, padding=1, groups=8)),
        *(elf.nn.BlockSparseConv2d(8, 8, 3, padding=1, block=8), elf.nn.EdgeBias(8, 4, 3)),
        *(nn.ConvTranspose2d(8, 2, 2), nn.GroupNorm(2, 2), nn.AvgPool2d(2), nn.LayerNorm(2)),
    )
    module = Function(
        function, embed=nn.Embedding(4, 3), body=body, lstm=nn.LSTM(6, 5, batch_first=True)
    )
    tokens = torch.randint(4, (2, 6, 6))
    elf.compile(module.eval(), tokens, strict=True).save(tmp_path / "model")
    chance, refused = random.Random(0), 0

    def spoil(graph, tensors):
        if chance.random() < 0.2:
            name = chance.choice(sorted(tensors))
            tensors[name] = (
                tensors[name]
                .narrow(chance.randrange(tensors[name].dim()), 0, chance.randrange(2))
                .contiguous()
            )
            return
        node, key = chance.choice(list(numbers_in(graph["operations"])))
        node[key] = chance.choice(
            [-(2**63), -2, -1, 0, 1, node[key] // 2, node[key] % 1000 + 1, 2**31, 2**63 - 1]
        )

    for _ in range(300):
        refused += 1
        with contextlib.suppress(elf.Error):
            assert elf.load(edited(tmp_path / "model", tmp_path / "bad", spoil), threads=1)(
                tokens
            ).shape == (2, 2)
            refused -= 1
    assert 100 < refused < 300
