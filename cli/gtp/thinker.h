#pragma once

#include <functional>
#include <memory>
#include <string>

#include "games/go/position.h"
#include "models/model.h"
#include "selfplay/shared_search.h"

namespace elf::cli::gtp {

struct ThinkerOptions {
  std::uint64_t seed = 0;
  SearchOptions search{.rule = Rule::kPuct};
  RunOptions run{};
};

// Chooses moves on a board of one size, and keeps its tree for as long as the game follows it.
class Thinker {
 public:
  // With no model it is uniform. Throws if the model does not fit the size.
  Thinker(int size, const std::shared_ptr<const Model>& model, const ThinkerOptions& options);

  // Tell it of every change to the game.
  void follow(go::Move move);
  void forget() { current_ = false; }

  // `wanted` is the game's position, with the right player to move.
  void begin(const go::Position& wanted, int simulations);
  // Returns whether the search could go on.
  bool think(const std::function<bool()>& stop);

  go::Point best_move();
  // The best move that is sensible and no pass, if there is one.
  go::Point best_stone(const std::function<bool(go::Point)>& wanted = {}) const;
  double winrate() const;  // For the player to move.
  // The candidates, in the form of Leela Zero's `lz-analyze`.
  std::string analysis() const;

 private:
  const go::Position& position() const;
  std::vector<const Node*> ranked_children(const Node& node) const;

  GameType type_;
  std::uint64_t seed_;
  SharedSearch shared_;
  bool current_ = false;  // Whether the tree's root is the game's position.
  int moves_followed_ = 0;
};

}  // namespace elf::cli::gtp
