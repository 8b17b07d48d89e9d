import json
import signal
import time

import pytest
import torch
from torch import nn

import elf


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def test_games_lists_options(program):
    assert "rows=6" in program.output("games")
    assert "connect4" in [
        game["name"] for game in json.loads(program.output("games", "--json"))["games"]
    ]


def test_perft(program):
    assert json.loads(program.output("perft", "connect4", 10, "--json"))["nodes"] == 268031646
    assert program.output("perft", "connect4", "09") == "39394572\n"


def test_one_seed_and_model_give_the_same_games_on_any_threads(program, model_path, tmp_path):
    files = {}
    for threads, seed in [(1, 3), (2, 3), (5, 3), (2, 4)]:
        out = tmp_path / f"{threads}-{seed}.jsonl"
        words = f"--games 40 --simulations 16 --threads {threads} --seed {seed}".split()
        words += ["--out", out]
        summary = json.loads(
            program.output("selfplay", "connect4", "--model", model_path, *words, "--json")
        )
        files[threads, seed] = out.read_text()
    assert files[1, 3] == files[2, 3] == files[5, 3] != files[2, 4]

    records = objects(files[2, 4])
    assert summary["games"] == len({tuple(record["moves"]) for record in records}) == 40
    assert summary["moves"] == sum(len(record["moves"]) for record in records)
    assert 0 < summary["evaluations"] < summary["simulations"] + summary["moves"]
    # Each record replays to a finished game with the outcome that it states.
    positions = "\n".join(" ".join(record["moves"]) for record in records)
    ends = objects(program.output("analyze", "connect4", "--model", "uniform", stdin=positions))
    for record, end in zip(records, ends, strict=True):
        assert (end["legal"], end["move"]) == ([], None)
        assert end["value"] == record["returns"][len(record["moves"]) % 2]


def test_ctrl_c_keeps_whole_records(program, tmp_path):
    out = tmp_path / "games.jsonl"
    words = ("--model", "uniform", "--games", 10**9, "--out", out, "--json")
    with program.start("selfplay", "connect4", *words) as process:
        while not out.exists() or out.stat().st_size < 100_000:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 130
    assert len(objects(out.read_text())) == summary["games"]


def test_with_no_simulations_analyze_shows_the_network(program, model_path):
    positions = ["", "4", "111111"]
    words = ("analyze", "connect4", "--model", model_path, "--simulations", 0)
    answers = objects(program.output(*words, stdin="\n".join(positions)))
    outputs = elf.load(model_path)(elf.Game("connect4").observe(positions)["board"])
    assert answers[2]["legal"] == list("234567")
    for answer, logits, value in zip(answers, outputs["policy"], outputs["value"], strict=True):
        priors = logits[[int(move) - 1 for move in answer["legal"]]].softmax(0)
        assert answer["policy"] == pytest.approx(priors.tolist(), abs=1e-6)
        assert answer["value"] == pytest.approx(value.item(), abs=1e-6)


@pytest.mark.parametrize("root", ["puct", "gumbel"])
def test_analyze_wins_and_blocks(program, model_path, root):
    words = ("analyze", "connect4", "--model", model_path, "--root", root)
    win, block, fork = objects(program.output(*words, stdin="121212\n12121\n4455\n"))
    assert (win["move"], win["value"], block["move"]) == ("1", 1, "1")
    assert fork["move"] in "36"
    assert fork["proven"]


def test_analyze_reads_positions_as_people_save_them(program):
    words = ("analyze", "connect4", "--model", "uniform", "--simulations", 50)
    clean = program.output(*words, stdin="4453\n12\n")
    assert program.output(*words, stdin="\ufeff4453\r\n\r\n  12\t\r\n\r\n") == clean
    assert program.output(*words, stdin="4453\n12") == clean
    assert program.output(*words, stdin="4453\r12\r") == clean
    assert program.output(*words) == ""
    start, again = objects(program.output(*words, stdin="\nSTART\n"))
    assert start["policy"] == again["policy"]


def test_analyze_answers_each_line_as_it_comes(program):
    with program.start("analyze", "connect4", "--model", "uniform") as process:
        for position, end in [("4", "\n"), ("44", "\r\n"), ("445", "\n\n")]:
            print(position, end=end, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["position"] == position


def test_analyze_answers_up_to_a_bad_line(program):
    result = program.run("analyze", "connect4", "--model", "uniform", stdin="4\n1111111\n4\n")
    assert (result.returncode, len(objects(result.stdout))) == (1, 1)
    assert result.stderr == "elf: line 2: move 7, '1', is illegal\n"
    assert "longer than 64 KiB" in program.error(
        "analyze", "connect4", "--model", "uniform", stdin=" " * 70000
    )


def test_match(program):
    words = ("match", "connect4", "random", "rollout", "--games", 41, "--simulations", 20)
    result = json.loads(program.output(*words, "--json"))
    assert result["wins"] + result["losses"] + result["draws"] == 41
    assert result["elo"] < result["elo_high"] < -100
    assert 7 <= result["mean_length"] <= 42
    assert f"{result['losses']} losses" in program.output(*words, "--threads", 1)


class Pooled(nn.Module):
    """Takes floats, names no game, and needs LibTorch."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 2, 3, padding=1)

    def forward(self, board):
        y = self.conv(board)
        return y[:, 0].amax(1), y[:, 1].mean((1, 2)).tanh()


def test_a_model_that_needs_libtorch_plays(program, tmp_path):
    elf.compile(Pooled().eval(), torch.zeros(2, 4, 6, 7)).save(tmp_path / "model")
    words = ("match", "connect4", tmp_path / "model", "random", "--games", 20, "--simulations", 100)
    assert json.loads(program.output(*words, "--json"))["wins"] >= 16


def test_a_config_file_as_windows_saves_it(program, tmp_path):
    config = tmp_path / "play.toml"
    config.write_bytes(b'\xef\xbb\xbfGames = 3\r\n\r\nmodel = "uniform"\r\nopening_moves = 2\r\n')
    words = ("selfplay", "connect4", "--config", config, "--json")
    assert json.loads(program.output(*words))["games"] == 3
    assert json.loads(program.output(*words, "--games", 5))["games"] == 5
    config.write_bytes(config.read_bytes().replace(b"\n", b""))
    assert json.loads(program.output(*words))["games"] == 3
    config.write_text("gmaes = 3")
    assert "gmaes" in program.error(*words, "--model", "uniform")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("dance", "unknown command 'dance'"),
        ("perft chess 1", "unknown game 'chess'"),
        ("perft connect4:size=9 1", "unknown option 'size'"),
        ("perft connect4 43", "depth must be from 0 to 42"),
        ("selfplay connect4", "--model is required"),
        ("selfplay connect4 --model absent", "'absent' is no model file"),
        ("selfplay connect4 --model uniform --games 0", "games must be from 1"),
        ("selfplay connect4 --model uniform --seed -1", "--seed cannot be '-1'"),
        ("selfplay connect4 --model uniform --fast", "--fast"),
        ("analyze connect4 --model uniform --device cuda:99", "'cuda:99' is not available"),
        ("analyze connect4 --model uniform --device tpu", "'tpu' is no device"),
        ("analyze connect4 --model uniform --precision int8", "precision must be one of"),
        ("match connect4 random rollout --threads -2", "threads must be"),
        ("match minirts simple rollout --opponent-simulations 2000000", "simulations must be"),
    ],
)
def test_bad_arguments_get_one_line(program, words, cause):
    assert cause in program.error(*words.split())


def test_bad_files_get_one_line_and_stay_as_they_are(program, model_path, tmp_path):
    cut = tmp_path / "cut"
    cut.write_bytes(start := model_path.read_bytes()[:-100])
    assert "cut off" in program.error("selfplay", "connect4", "--model", cut)
    assert "already holds" in program.error(
        "selfplay", "connect4", "--model", "uniform", "--out", cut
    )
    assert cut.read_bytes() == start
    assert "made for connect4, not" in program.error(
        "match", "connect4:rows=5", model_path, "random"
    )
