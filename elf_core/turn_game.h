#pragma once

#include <optional>
#include <string>
#include <vector>

#include "elf_core/game.h"

namespace elf {

// A legal move and, if it ends the game, the utility for player 0.
struct Candidate {
  int move = 0;
  std::optional<float> ending;
};

// A game that can be searched: one player moves at a time (perhaps twice running), an action is a
// single choice, nothing is hidden or left to chance after `reset`, and the only reward is the
// outcome, which is zero-sum between two players. Derive from TurnGameOf.
class TurnGame : public Game {
 public:
  virtual int mover() const = 0;
  // Appends the legal moves of a running game. There is at least one.
  virtual void add_legal_moves(std::vector<int>& moves) const = 0;
  virtual void play(int move) = 0;
  // For player 0, once the game is over: from -1, a loss, to 1, a win.
  virtual float outcome() const = 0;
  // What search and training make the most of. A game may shade its outcome with the margin, which
  // keeps moves purposeful once the winner is clear.
  virtual float utility() const { return outcome(); }
  virtual std::string move_name(int move) const { return std::to_string(move + 1); }

  // Takes the state of a game of the same type, without allocating if the type does not.
  virtual void copy_from(const TurnGame& other) = 0;
  // Tries each legal move for an ending. Worth overriding where copies are dear.
  virtual void survey(std::vector<Candidate>& candidates) const = 0;

  bool over() const { return status() != Status::kRunning; }
  float outcome_for(int player) const { return player == 0 ? outcome() : 0.0F - outcome(); }

  // The result stays valid until this thread asks any game for its legal moves again.
  const std::vector<int>& legal_moves() const {
    thread_local std::vector<int> moves;
    moves.clear();
    if (!over()) add_legal_moves(moves);
    return moves;
  }

  int random_move(Rng& rng) const {
    const std::vector<int>& moves = legal_moves();
    return moves[rng.below(moves.size())];
  }

  // Plays at random to the end. Returns the outcome for the player who was to move.
  float play_out(Rng& rng) {
    const int player = mover();
    while (!over()) play(random_move(rng));
    return outcome_for(player);
  }

  PlayerSet acting() const final { return PlayerSet{1} << mover(); }

  void write_mask(int /*player*/, std::span<std::uint8_t> mask) const final {
    std::ranges::fill(mask, 0);
    for (const int move : legal_moves()) mask[move] = 1;
  }

  void step(std::span<const Action> actions, std::span<float> rewards) final {
    play(actions[mover()].choices[0]);
    if (!over()) return;
    for (int player = 0; player < std::ssize(rewards); ++player) {
      rewards[player] = outcome_for(player);
    }
  }
};

// Supplies all that follows from the copy constructor of a final class `Rules`.
template <class Rules>
class TurnGameOf : public TurnGame {
 public:
  std::unique_ptr<Game> clone() const override { return std::make_unique<Rules>(rules()); }

  void copy_from(const TurnGame& other) override {
    static_cast<Rules&>(*this) = static_cast<const Rules&>(other);
  }

  void survey(std::vector<Candidate>& candidates) const override {
    candidates.clear();
    for (const int move : legal_moves()) candidates.emplace_back().move = move;
    for (Candidate& candidate : candidates) {
      Rules next = rules();
      next.play(candidate.move);
      if (next.status() != Status::kRunning) candidate.ending = next.utility();
    }
  }

 private:
  friend Rules;
  TurnGameOf() = default;
  const Rules& rules() const { return static_cast<const Rules&>(*this); }
};

}  // namespace elf
