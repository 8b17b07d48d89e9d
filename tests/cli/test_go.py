import json
import re
import shlex
import sys
import time

import pytest
import torch
from go_rules import GNU_GO, Engine, compare

import elf

GNU_GO_PLAYER = f"gtp:{shlex.join(GNU_GO)} --level 0 --capture-all-dead"


@pytest.fixture(scope="module")
def go_model(tmp_path_factory):
    game = elf.Game("go:size=7")
    network = elf.networks.BoardNetwork(game, blocks=2, channels=16, pooling=True).eval()
    example = [torch.from_numpy(array) for array in game.observe([""]).values()]
    path = tmp_path_factory.mktemp("go") / "model.safetensors"
    model = elf.compile(network, example, game=game)
    assert model.report().compiled_share == 1
    model.save(path)
    return path


@pytest.fixture
def engine(program):
    with Engine(program.path, "gtp", "--model", "uniform", "--simulations", 50) as engine:
        yield engine


def responses(program, *requests, model="uniform"):
    output = program.output("gtp", "--model", model, stdin="\n".join(requests))
    return [response.rstrip() for response in output.split("\n\n")[:-1]]


def test_legal_moves_equal_gnu_gos_and_it_reads_our_records(program, engine, tmp_path):
    for index, game in enumerate(["go:size=5", "go:size=7,handicap=3", "go:size=9"]):
        folder = tmp_path / str(index)
        program.output("match", game, "random", "random", "--games", 4, "--sgf", folder)
    with Engine(*GNU_GO) as peer:
        for number, path in enumerate(sorted(tmp_path.glob("*/*.sgf"))):
            counts = compare(engine, peer, path, tmp_path / f"{number}.sgf")
            assert counts["differences in the legal moves"] == 0
            assert counts["copies read alike"] == 1
    assert number == 11


def test_fixed_handicaps_equal_gnu_gos(engine):
    with Engine(*GNU_GO) as peer:
        for size, most in {7: 4, 8: 4, 9: 9, 12: 4, 13: 9, 19: 9}.items():
            for count in range(2, most + 1):
                for each in (engine, peer):
                    each(f"boardsize {size}")
                    each("clear_board")
                request = f"fixed_handicap {count}"
                assert engine.points(request) == peer.points(request)


def test_a_transcript(program):
    transcript = [
        ("\ufeff1 protocol_version\r", "=1 2"),
        ("# a comment\n\n2\tNAME # and another", "=2 elf"),
        ("known_command undo", "= true"),
        ("known_command resign", "= false"),
        ("3 resign", "?3 unknown command"),
        ("boardsize 4", "? unacceptable size"),
        ("boardsize 5", "="),
        ("komi much", "? syntax error: 'much' is no fit number"),
        ("komi 0.5", "="),
        ("undo", "? cannot undo"),
        ("play b", "? syntax error: an argument is missing"),
        ("play BLACK c3", "="),
        ("play w C3", "? illegal move"),
        ("play w F1", "? illegal move"),
        ("fixed_handicap 2", "? invalid number of stones"),
        ("set_free_handicap A1 B1", "? board not empty"),
        ("final_score", "= B+24.5"),
        ("undo", "="),
        ("final_score", "= W+0.5"),
        ("set_free_handicap A1 A1", "? bad vertex list"),
        ("set_free_handicap A1 B2", "="),
        ("undo", "? cannot undo"),
        ("is_legal w B2", "= 0"),
        ("name " + "x" * 70_000, "? syntax error: the line is too long"),
        (" " * 70_000 + "name", "? syntax error: the line is too long"),
        ("loadsgf nowhere.sgf", "? cannot load file: nowhere.sgf: No such file or directory"),
        ("quit", "="),
    ]
    requests, expected = zip(*transcript, strict=True)
    assert responses(program, *requests, "name") == list(expected)


def test_moves_that_are_undone_do_not_count_towards_the_limit(program):
    *answers, record = responses(program, *["play w A1", "undo"] * 10_001, "play b B1", "printsgf")
    assert set(answers) == {"="}
    assert re.findall(r";(.)\[(..)]", record) == [("B", "bs")]


def test_a_model_fixes_the_size_but_not_the_komi_or_handicap(program, go_model):
    requests = "boardsize 9", "boardsize 7", "komi 0.5", "place_free_handicap 6", "genmove w"
    *start, stones, move = responses(program, *requests, model=go_model)
    assert start == ["? unacceptable size", "=", "="]
    assert len(set(stones.split()[1:])) == 6
    assert re.fullmatch("= ([A-G][1-7]|pass)", move)


def test_it_refuses_a_model_of_another_game(program, model_path):
    assert "GTP is for Go" in program.error("gtp", "--model", model_path)


def test_it_captures_dead_stones_before_it_passes(engine, tmp_path):
    path = tmp_path / "game 1 won.sgf"
    path.write_text("(;SZ[7]KM[0.5]AB[ea:eg][ca:cg][dd]AW[fa:fg][ad];W[])")
    engine(f"loadsgf {path}")
    assert engine("final_status_list dead").split()[0] == "A4"
    while engine("genmove b") != "pass":
        engine("play w pass")
    assert "O" not in "".join(row[:12] for row in engine("showboard").splitlines())


def test_analysis_streams_until_the_next_request(program, go_model):
    process = program.start("gtp", "--model", go_model)
    print("7 lz-analyze b interval 2", file=process.stdin, flush=True)
    assert process.stdout.readline() == "=7\n"
    form = r"info move (\w+) visits (\d+) winrate \d+ prior \d+ lcb \d+ order \d+ pv \1\b"
    visits = []
    while len(set(visits)) < 3:
        visits.append(sum(int(n) for _, n in re.findall(form, process.stdout.readline())))
    assert visits == sorted(visits)
    rest, _ = process.communicate("lz-genmove_analyze b 1\n")
    assert re.fullmatch(r"(info .*\n)*\n=\n(info .*\n)+play \w+\n\n", rest)


def test_a_clock_ends_a_search_that_nothing_else_would(program, go_model):
    with Engine(program.path, "gtp", "--model", go_model) as engine:
        engine("time_settings 0 1000 1")
        engine("time_left b 0.3 1")
        start = time.monotonic()
        engine("genmove b")
        assert time.monotonic() - start > 0.1


def test_a_match_against_gnu_go(program, tmp_path):
    words = "match", "go:size=7,handicap=2", "random", GNU_GO_PLAYER, "--games", 4, "--json"
    result = json.loads(program.output(*words, "--sgf", tmp_path))
    assert (result["losses"], result["faults"]) == (4, 0)
    assert re.search(r"PB\[random\].*RE\[W\+", (tmp_path / "000000.sgf").read_text())
    assert "already holds" in program.error(*words, "--sgf", tmp_path)


MOCK = """
import sys, time
for line in sys.stdin:
    print("some chatter")
    answer = eval(sys.argv[1]) if line.startswith("genmove") else ""
    print("=", answer, end="\\r\\n\\r\\n", flush=True)
"""


def mock_player(move):
    return "gtp:" + shlex.join([sys.executable, "-c", MOCK, move])


@pytest.mark.parametrize(
    ("move", "cause"),
    [
        ("exit()", "ended before it answered `genmove"),
        ("time.sleep(100)", "did not answer `"),
        ("'A1'", "played 'A1', which is illegal"),
        ("'Z99'", "played 'Z99', which is illegal"),
    ],
)
def test_an_engine_that_fails_is_reported_and_gives_no_win(program, move, cause):
    patience = 0.5 if "sleep" in move else 60
    words = "match", "go:size=9", "uniform", mock_player(move), "--engine-seconds", patience
    result = program.run(*words, "--simulations", 1)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert "only 0 of 100 games count" in result.stderr


def test_a_resignation_counts_and_says_so(program):
    words = "match", "go:size=9", mock_player("'RESIGN'"), "random", "--games", 2, "--json"
    result = json.loads(program.output(*words))
    assert (result["losses"], result["resignations"]) == (2, 2)
    assert "is for Go" in program.error("match", "othello", "random", "gtp:true")


def test_analyze_takes_an_sgf_file(program, tmp_path):
    path = tmp_path / "a game.SGF"
    path.write_text("(;SZ[5];B[ae];W[];B[])(;B[damaged")
    words = "--model", "uniform", "--simulations", 0
    result = json.loads(program.output("analyze", "go:size=5", *words, stdin=f"{path}\n"))
    assert (len(result["legal"]), result["legal"][0]) == (25, "B1")
    assert "a game of go:size=5" in program.error("analyze", "go", *words, stdin=f"{path}\n")
