import dataclasses
import json
import math

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import elf
from elf import alphazero, ladder, positions, supervised
from elf._native import TensorSpec

SMALL = {"blocks": 2, "channels": 16, "quiet": True}


def scalars(folder, name):
    return [event.value for event in EventAccumulator(str(folder / "logs")).Reload().Scalars(name)]


def test_defaults_follow_the_game_unless_they_are_given():
    assert alphazero.Config("connect4").opening_moves == 20
    assert alphazero.Config("go:size=9").opening_moves == 6
    assert alphazero.Config("go:size=9", opening_moves=0).opening_moves == 0


def test_target_losses_against_their_formulas():
    output, target = torch.tensor([[math.log(3)]]), torch.tensor([1.0])
    bounded = positions.target_loss(TensorSpec("lead", "float32", (), -2, 2), output, target)
    assert bounded == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25))
    free = positions.target_loss(TensorSpec("lead", "float32", ()), output, target)
    assert free == pytest.approx((math.log(3) - 1) ** 2 / 2)


@pytest.mark.parametrize("gate", [0, 1])
def test_a_run_learns_ownership_and_rates_itself(gate, tmp_path, monkeypatch):
    monkeypatch.setattr(ladder, "LEAST_PAUSE", 0)
    monkeypatch.setattr(ladder, "SHARE_OF_TIME", 1)
    config = alphazero.Config("go:size=5", out=tmp_path, simulations=4, gate=gate, **SMALL)
    learner = alphazero.Learner(config, None)
    first, scores = learner.ladder.champion, []

    def advance(monitor):
        match = learner.ladder._match
        alphazero.Learner.advance(learner, monitor)
        if match is not None and learner.ladder._match is None:
            scores.append(match.score)
        learner.finished = learner.steps >= 150 and learner.ladder.elo is not None

    learner.advance = advance
    elf.training.run(learner)
    assert scalars(tmp_path, "loss/ownership")[-1] < 0.6  # Knowing nothing costs log 2.
    assert math.isfinite(scalars(tmp_path, "elo")[-1])
    held = max(scores) < gate  # A gate of 1 yields only to a sweep, which is rare.
    assert (learner.ladder.champion is first) == held
    assert (learner.playing_weights()["actor"] is first) == held


def test_supervised_learning_streams_records_and_names_the_bad_ones(program, tmp_path, capfd):
    records = tmp_path / "records"
    (records / "deeper").mkdir(parents=True)
    (records / "deeper" / "won.SGF").write_text("(;SZ[5]KM[7.5]RE[W+R];B[cc];W[bb];B[dd];W[db])")
    (records / "open.sgf").write_text("(;SZ[5]KM[7.5];B[cc];W[bb])")
    (records / "bad.sgf").write_text("(;SZ[5]\n;B[cc];W[cc])")
    (records / "large.sgf").write_text("(;SZ[9];B[cc])")
    config = supervised.Config(
        "go:size=5", 0.05, tmp_path / "run", records=records, window=500, **SMALL
    )
    while (result := supervised.train(config)).steps < 150:
        pass
    complaints = capfd.readouterr().err
    assert complaints.count("bad.sgf:2:8: the move at C3 is on a stone") == 1
    assert complaints.count("large.sgf: its board has size 9, not 5") == 1
    words = "analyze", "go:size=5", "--model", result.model, "--simulations", 0
    start, later = map(json.loads, program.output(*words, stdin="start\nC3 B4\n").splitlines())
    assert (start["move"], later["move"]) == ("C3", "D2")
    assert later["value"] < -0.5

    with pytest.raises(elf.Error, match="no game in"):
        supervised.train(dataclasses.replace(config, game="go:size=7", out=tmp_path / "other"))
    with pytest.raises(elf.Error, match="is for Go"):
        supervised.train(dataclasses.replace(config, game="othello"))
