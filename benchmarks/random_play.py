"""Moves/s of random games on one thread, beside OpenSpiel's. Both loops are in C++."""

import random
import time
from statistics import fmean, median
from typing import Any

import pyspiel
from overview.names import OPEN_SPIEL
from program import result_of
from timing import print_header, print_row

GAMES = "go:size=9", "go:size=13", "go:size=19", "othello", "connect4"
ROUNDS = 5


def our_rate(game: str) -> float:
    result = result_of("bench", game, "--threads=1", "--seconds=0.3", "--games=64")
    return float(result["playout_moves_per_second"])


def length_of_a_game(game: Any) -> int:
    state = game.new_initial_state()
    while not state.is_terminal():
        state.apply_action(random.choice(state.legal_actions()))
    return len(state.history())


def peers_rate(game: Any, mean_length: float) -> float:
    games = round(200_000 / mean_length)
    # A search of one simulation does nothing but play these games from its root.
    evaluator = pyspiel.RandomRolloutEvaluator(games, 0)
    search = pyspiel.MCTSBot(game, evaluator, 1, 1, 100, False, 0, False)
    start = time.perf_counter()
    search.mcts_search(game.new_initial_state())
    return games * mean_length / (time.perf_counter() - start)


def main() -> None:
    random.seed(0)
    print_header("Game", "elf-rl", "OpenSpiel", "Ratio")
    for name in GAMES:
        game = pyspiel.load_game(OPEN_SPIEL[name])
        length = fmean(length_of_a_game(game) for _ in range(300))
        rounds = [(our_rate(name), peers_rate(game, length)) for _ in range(ROUNDS)]
        ours, theirs = map(median, zip(*rounds, strict=True))
        print_row(
            [f"`{name}`", f"{ours / 1e6:.1f}M", f"{theirs / 1e6:.2f}M", f"{ours / theirs:.1f}×"]
        )


if __name__ == "__main__":
    main()
