"""Writes the first inputs of each fuzzer, into a folder for each under the one given."""

import subprocess
import sys
import warnings
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

import elf
from elf.nn import BlockSparseConv2d, BlockSparseLinear, EdgeBias

sys.path.append(str(Path(__file__).parent.parent / "python"))
from models_support import Function

TEXTS = {
    "sgf": [
        "(;GM[1]FF[4]SZ[9]HA[2]KM[0.5]PB[a\\]b]RE[W+R]AB[cc][gg]PL[W];W[ee];B[](;W[tt])(;W[aa]))",
        "\ufeff(;SZ[5:5]CA[latin-1]KM[375]AB[aa:bb]AW[cc]AE[aa];B[dd]C[x\\\n]RE[B+1.5])\r\n(;)",
    ],
    "gtp": [
        "1 boardsize 5\nclear_board\nkomi 2.5\nplay b C3\ngenmove w\nundo\nshowboard\nfinal_score\n"
        "final_status_list dead\nis_legal w pass\nall_legal b\nprintsgf\nquit\n",
        "boardsize 9\nfixed_handicap 3\nclear_board\nplace_free_handicap 2\nclear_board\r\n"
        "set_free_handicap A1 B2 # note\nprintsgf a.sgf\nloadsgf a.sgf 2\nlist_commands\n",
        "boardsize 5\ntime_settings 1 1 1\ntime_left b 1 0\nlz-genmove_analyze b 10\n"
        "lz-analyze w interval 10\nknown_command name\nname\nversion\nprotocol_version\n",
    ],
    "options": [
        "go:size=9,handicap=2,komi=0.5,komi_spread=3",
        "Connect4: rows=4, columns=8",
        "minirts:max_ticks=600,frame_skip=5,opponent_frame_skip=9,fog=off,unit_commands=2",
        "capture_the_flag:handicap=1,shuffle=on",
        *("tower_defense", "cartpole:max_steps=9", "recall:cues=3,delay=2", "roshambo:rounds=2"),
        *("echo:length=3", "echo_loop:length=3", "aim", "othello"),
    ],
    "positions": ["04453 4", "1d3 C3 c4", "2A1 B1 a2 pass pass", "3Q16 d4 pass"],
}
RECORDS = [
    ["selfplay", "connect4:rows=4", "--model", "uniform", "--simulations", "2"],
    ["match", "go:size=5", "random", "random"],
    ["match", "minirts:max_ticks=300", "simple", "random"],
    ["match", "minirts:max_ticks=200,unit_commands=1", "random", "simple"],
    ["match", "capture_the_flag:max_ticks=300", "simple", "random"],
    ["match", "roshambo", "copy", "random"],
]


def views(_, x):
    y = torch.cat([x[:, 1:].flip(1), functional.pad(x, (0, 0, 0, 0, 1, 0))], 1).permute(0, 3, 1, 2)
    parts = functional.interpolate(y, scale_factor=2).split([1, 3], 1)
    return parts[1].amax((2, 3)) * parts[0].mean(2).sum(2), x.transpose(0, 1).softmax(2).sum(0)


def attention(layers, x):
    y = layers["embed"](x)
    return functional.scaled_dot_product_attention(y, y, y, is_causal=True), y @ y.transpose(1, 2)


def modules():
    yield nn.Sequential(nn.Flatten(), BlockSparseLinear(96, 8, block=8, density=0.3), nn.GELU())
    yield nn.Sequential(
        BlockSparseConv2d(8, 8, 3, padding=1, block=8, normalize=True),
        *(EdgeBias(8, (3, 4), 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2, 1, 1)),
    )
    yield nn.Sequential(nn.Conv2d(8, 8, 2, 2, groups=8), nn.ConvTranspose2d(8, 2, 2, 2))
    yield nn.Sequential(nn.GroupNorm(2, 8), nn.AvgPool2d(2), nn.LayerNorm(2), nn.Linear(2, 3))
    yield nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten(2), nn.Conv1d(8, 2, 3), nn.RMSNorm(2))
    yield nn.Sequential(nn.Flatten(1, 2), nn.Conv1d(24, 2, 1), nn.GRU(4, 2, batch_first=True))
    yield nn.Sequential(nn.Flatten(), nn.Linear(96, 2), nn.LSTMCell(2, 2))
    yield Function(views)


def main(root):
    def path(reader, number):
        (root / reader).mkdir(parents=True, exist_ok=True)
        (seed := root / reader / f"seed-{number}").unlink(missing_ok=True)
        return seed

    for reader, texts in TEXTS.items():
        for number, text in enumerate(texts):
            path(reader, number).write_bytes(text.encode())
    program = Path(sys.executable).with_name("elf")
    for number, words in enumerate(RECORDS):
        command = [program, *words, "--games", "2", "--out", path("records", number)]
        subprocess.run(command, check=True, capture_output=True)
    torch.manual_seed(0)
    warnings.simplefilter("ignore")
    cases = [(module, torch.rand(2, 8, 3, 4)) for module in modules()]
    cases.append((Function(attention, embed=nn.Embedding(2, 4)), torch.randint(2, (2, 3))))
    for number, (module, example) in enumerate(cases):
        elf.compile(module.eval(), example, strict=True).save(path("model", number))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
