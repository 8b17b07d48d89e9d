#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "elf_core/table.h"

namespace elf {

// One part of an action: `count` choices among `choices` each or, where `choices` is 0, `count`
// real numbers from `low` to `high`.
struct ActionSpec {
  std::string name;
  int choices = 0;
  int count = 1;
  float low = -1;
  float high = 1;
  std::vector<std::string> labels{};  // For people: one for each choice, or none.
};

// A relabelling that leaves the rules as they are: cell i becomes cells[i], move m becomes
// moves[m].
struct Symmetry {
  std::vector<int> cells;
  std::vector<int> moves;
};

// The turns and mirror images of a square board whose cells, by rows, are the first moves. The
// moves after those, such as a pass, stay as they are.
std::vector<Symmetry> square_symmetries(int side, int other_moves = 0);

// The facts of a game, fixed once its options are known.
struct GameSpec {
  int players = 1;
  int max_steps = 0;  // No episode is longer.
  std::vector<TensorSpec> observations{};
  std::vector<ActionSpec> actions{};
  std::vector<TensorSpec> targets{};   // What an episode's end teaches besides its outcome.
  Shape board{};                       // Symmetries move the tensors whose shapes end in this.
  std::vector<Symmetry> symmetries{};  // Without the identity.
  bool symmetric_start = true;         // Whether each of them leaves the start as it is.
  // The options that a model does not depend on, so that one serves all their values.
  std::vector<std::string> free_options{};
  // Settings of those, such as "komi_spread=5", for training by search or against a script.
  std::vector<std::string> training_options{};
  std::vector<std::string> scripts{};  // The players that `Game::run_script` offers, in lower case.
  // Whether a script's first choice may be below -1: a command of its own, which only `step` knows.
  bool private_scripts = false;
  // Whether the seed decides who starts where. Players then keep their numbers in every episode.
  bool draws_seats = false;
  // Whether the seed matters. The conformance suite expects it to, unless the game is a TurnGame.
  std::optional<bool> chance{};
  bool masked = false;  // Registration sets it if the game has its own `write_mask`.

  // The length of a legal mask: the choices of every discrete part, in order.
  int mask_size() const;
  // The lengths of an action's two halves.
  int choice_count() const;
  int real_count() const;
  bool has_single_choice() const { return choice_count() == 1 && real_count() == 0; }
  // Whether the symmetries show that the first moves are the board's cells, by rows.
  bool moves_are_cells() const;
};

// The keys that travel beside the observations, which therefore cannot have these names.
inline constexpr std::array<std::string_view, 17> kReservedNames = {
    "action", "episode_return", "game",       "legal",       "log_prob", "next_state",
    "noise",  "player",         "policy",     "real_action", "reward",   "seed",
    "state",  "step",           "terminated", "truncated",   "value"};

// Throws if the spec contradicts itself or exceeds a limit.
void check_spec(const GameSpec& spec);

// Writes the image of `from`, a row of `specs`, under a symmetry of `board`.
void map_cells(const Symmetry& symmetry, const Shape& board, std::span<const TensorSpec> specs,
               Row from, Row to);

// The same for a mask or a policy.
template <class T>
void map_moves(const Symmetry& symmetry, std::span<const T> from, std::span<T> to) {
  for (std::size_t move = 0; move < from.size(); ++move) to[symmetry.moves[move]] = from[move];
}

}  // namespace elf
