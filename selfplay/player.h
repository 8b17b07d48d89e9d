#pragma once

#include <functional>
#include <memory>

#include "elf_core/seating.h"
#include "selfplay/thought.h"

namespace elf {

// Decides for one seat of any game, on the caller's thread.
class Player {
 public:
  virtual ~Player() = default;
  virtual void start_episode() {}
  virtual void decide(const Game& game, int player, Rng& rng, Decision decision) = 0;
  // What lay behind the last decision.
  virtual Thought thought() const { return {}; }
  // In place of `decide`, where the decision has been made already. It keeps a memory in step.
  virtual void witness(const Game& /*game*/, int /*player*/) {}
};

using PlayerFactory = std::function<std::unique_ptr<Player>()>;

// The name of the script that plays where none is chosen.
inline std::string first_script(const GameType& type) {
  return type.spec().scripts.empty() ? "random" : type.spec().scripts[0];
}

class ScriptPlayer final : public Player {
 public:
  ScriptPlayer(const GameType& type, std::string_view name) : script_(type, name) {}
  void decide(const Game& game, int player, Rng& rng, Decision decision) override {
    script_.decide(game, player, rng, decision);
  }

 private:
  Script script_;
};

// Makes the same choice at every decision of a game that has one choice and no masks.
class RepeatingPlayer final : public Player {
 public:
  explicit RepeatingPlayer(int choice) : choice_(choice) {}
  void decide(const Game& /*game*/, int /*player*/, Rng& /*rng*/, Decision decision) override {
    decision.choices[0] = choice_;
  }

 private:
  int choice_;
};

}  // namespace elf
