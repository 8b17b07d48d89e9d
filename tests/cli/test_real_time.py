import json

import pytest
import torch

import elf
from elf import ppo


def match(program, *words):
    return json.loads(program.output("match", *words, "--json"))


# As measured in ELF's engine, over 3,000 games each.
@pytest.mark.parametrize(
    ("first", "second", "wins", "losses", "ticks"),
    [
        ("simple", "simple", 0.489, 0.508, 3740),
        ("simple", "hit_and_run", 0.261, 0.738, 2840),
        ("hit_and_run", "simple", 0.710, 0.289, 2868),
    ],
)
def test_the_scripts_fare_as_in_elf(program, first, second, wins, losses, ticks):
    result = match(program, "minirts:shuffle=off", first, second, "--games", 1500)
    assert result["wins"] / 1500 == pytest.approx(wins, abs=0.05)
    assert result["losses"] / 1500 == pytest.approx(losses, abs=0.05)
    assert result["mean_length"] == pytest.approx(ticks, rel=0.1)


def test_the_flag_is_fair_to_both_sides_and_a_handicap_tells(program):
    def score(options, games):
        return match(program, f"capture_the_flag:{options}", "simple", "simple", "--games", games)

    assert score("shuffle=off", 600)["score"] == pytest.approx(0.5, abs=0.06)
    assert score("handicap=5", 100)["score"] > 0.65


def test_in_a_game_for_one_both_players_get_the_same_episodes(program):
    result = match(program, "tower_defense", "simple", "simple", "--games", 10)
    assert result["draws"] == 10
    assert -2 <= result["mean_return"] == result["opponent_mean_return"] < 1


def test_tree_search_is_labelled_and_beats_the_script_that_it_expects(program):
    result = match(program, "minirts", "rollout", "simple", "--games", 12, "--simulations", 30)
    assert result["players"] == ["rollout (sees through fog)", "simple"]
    assert result["wins"] >= 10


@pytest.mark.parametrize(
    ("game", "opponent"),
    [
        ("minirts:opponent_frame_skip=20", "hit_and_run"),
        ("minirts:unit_commands=2", "simple"),
        ("capture_the_flag", "simple"),
        ("tower_defense", "simple"),
        ("aim", "random"),
        ("roshambo", "copy"),
        ("othello", "random"),
    ],
)
def test_records_play_back_exactly_and_do_not_depend_on_the_threads(
    program, tmp_path, game, opponent
):
    paths = [tmp_path / name for name in "ab"]
    for threads, path in enumerate(paths, 1):
        words = "--games", 4, "--threads", threads, "--out", path
        result = match(program, game, "random", opponent, *words)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert result["games"] == 4
    paths[1].write_text("\ufeff" + paths[0].read_text().replace("\n", "\r\n\r\n"), newline="")
    replays = [json.loads(program.output("replay", path, "--json", "--every", 5)) for path in paths]
    assert replays[0] == replays[1]
    assert replays[0]["games"] == len(paths[0].read_text().splitlines())


def test_a_replay_is_drawn_and_a_false_one_is_refused(program, tmp_path):
    path = tmp_path / "games.jsonl"
    result = match(program, "minirts", "simple", "repeat:0", "--games", 1, "--out", path)
    header, *rows = program.output("replay", path).splitlines()
    assert header.startswith(f"Tick {result['mean_length']:.0f}.")
    assert "".join(rows[:20]).lower().count("b") == 1

    record = json.loads(path.read_text())
    for change, cause in [
        ({"moves": ["9/0"]}, "move 1, '9/0'"),
        ({"moves": ["1"]}, "an action has 1 number(s), not 0"),
        ({"moves": record["moves"][:5]}, "the moves end before the game does"),
        ({"moves": [*record["moves"], "0/0"]}, "the game is over"),
        ({"returns": [0, 0]}, "not as the recorded 0, 0"),
        ({"version": 2}, "format version 2"),
        ({"game": 1}, "this is no game record"),
        ({"seed": 3e21}, "3e+21 is not a whole number from 0 to"),
        ({"version": 1.5}, "1.5 is not a whole number"),
        ({"version": 1.0}, "in plain digits"),
        ({"seed": -1}, "-1 is not a whole number"),
    ]:
        path.write_text("\n" + json.dumps(record | change))
        assert "games.jsonl:2: " in (line := program.error("replay", path))
        assert cause in line


def test_training_beats_a_random_policy_at_the_flag(program, tmp_path):
    config = ppo.Config(
        "capture_the_flag", out=tmp_path, until_steps=100_000, num_games=64, quiet=True
    )
    words = "capture_the_flag", ppo.train(config).model, "random", "--games", 40
    assert match(program, *words)["wins"] >= 36


@pytest.mark.parametrize(
    ("game", "convolutions"), [("minirts:unit_commands=2", 0), ("tower_defense", 2), ("minirts", 1)]
)
def test_the_map_network_compiles_whole_and_plays(program, tmp_path, game, convolutions):
    game = elf.Game(game)
    network = elf.networks.MapNetwork(game, convolutions=convolutions).eval()
    facts, planes = (spec.shape for spec in game.observations)
    inputs = torch.randn(3, *facts), torch.randint(3, (3, *planes), dtype=torch.uint8)
    model = elf.compile(network, inputs, game=game)
    assert model.report().compiled_share == 1
    torch.testing.assert_close(model(*inputs), network(*inputs), rtol=1e-4, atol=1e-5)
    model.save(path := tmp_path / "model.safetensors")
    brief = f"{game.name}{',' if ':' in game.name else ':'}max_ticks=500"
    assert match(program, brief, path, "simple", "--games", 2, "--sample")["games"] == 2
