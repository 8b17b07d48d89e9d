#pragma once

#include <functional>
#include <memory>

#include "models/placement.h"
#include "selfplay/search_run.h"
#include "selfplay/thought.h"

namespace elf::cli::viewer {

struct MindOptions {
  int simulations = 800;
  SearchOptions search{.rule = Rule::kPuct};
  RunOptions run{};
  Placement placement{};
  bool sample = false;  // Whether a model draws its actions, in a game without turns.
};

// Any kind of player, for any seats of one game at a time, that tells what it thinks.
class Mind {
 public:
  // Gets the thought so far. If it returns false, the decision is not wanted any more.
  using Listener = std::function<bool(const Thought&)>;
  // In place of a move of a turn-based game.
  static constexpr int kResigns = -1;

  // `name` is a player, as in `elf match`.
  static std::unique_ptr<Mind> create(const GameType& type, const std::string& name,
                                      const MindOptions& options);
  virtual ~Mind() = default;

  virtual void start(const Game& /*game*/) {}
  // Comes before each step, whoever has decided it.
  virtual void follow(const Game& /*game*/, std::span<const Action> /*actions*/) {}
  virtual void decide(const Game& game, int player, Rng& rng, Decision decision,
                      const Listener& listener) = 0;

  // Whether it can be asked for a decision that is then not carried out.
  virtual bool gives_hints() const { return true; }
  // How it would play out a game of Go.
  virtual Agent agent() const { return Agent::uniform(); }
};

}  // namespace elf::cli::viewer
