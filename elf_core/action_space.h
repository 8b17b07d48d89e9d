#pragma once

#include <optional>
#include <string>
#include <vector>

#include "elf_core/game.h"

namespace elf {

// The actions of many seats, with a row for each.
struct Actions {
  const std::int32_t* choices = nullptr;
  const float* reals = nullptr;
};

// A game's action parts laid out flat: one slot for each choice or number of an action.
class ActionSpace {
 public:
  struct Choice {
    std::string part;
    int offset;  // In the legal mask.
    int size;
  };

  struct Real {
    std::string part;
    float low;
    float high;
  };

  struct Fault {
    int row;
    std::string text;
  };

  explicit ActionSpace(const GameSpec& spec);

  const std::vector<Choice>& choices() const { return choices_; }
  const std::vector<Real>& reals() const { return reals_; }
  int mask_size() const { return mask_size_; }

  // One row of many. Masks that are null stay so.
  Action action_at(const Actions& actions, std::size_t row) const {
    return {{actions.choices + row * choices_.size(), choices_.size()},
            {actions.reals + row * reals_.size(), reals_.size()}};
  }
  const std::uint8_t* mask_at(const std::uint8_t* legal, std::size_t row) const {
    return legal != nullptr ? legal + row * mask_size_ : nullptr;
  }

  // The first of `rows` rows of choices that is out of range or illegal. `legal` has a mask a row,
  // or is null if all is legal. Rows for which `wanted` is 0 may hold anything.
  std::optional<Fault> find_illegal(const std::int32_t* choices, const std::uint8_t* legal,
                                    const std::uint8_t* wanted, int rows) const;
  // The same, or else the first with a number that is not finite.
  std::optional<Fault> find_fault(const Actions& actions, const std::uint8_t* legal,
                                  const std::uint8_t* wanted, int rows) const;
  // For one player's action. `by_script` admits the choices below -1 of a game's private scripts.
  std::optional<Fault> find_fault(const Action& action, const std::uint8_t* legal,
                                  bool by_script = false) const;
  void clip(float* reals, int rows) const;

  // Each legal choice is equally likely. Numbers are uniform, or from -1 to 1 if unbounded.
  void draw(const std::uint8_t* legal, Rng& rng, const Decision& decision) const;

 private:
  std::vector<Choice> choices_;
  std::vector<Real> reals_;
  int mask_size_;
};

// Room for one action of each player of a game.
class JointAction {
 public:
  explicit JointAction(const GameSpec& spec);
  JointAction(const JointAction&) = delete;
  JointAction& operator=(const JointAction&) = delete;
  ~JointAction() = default;

  Decision of(int player);
  void set(int player, const Action& action);
  std::span<const Action> all() const { return actions_; }

 private:
  std::vector<std::int32_t> choices_;
  std::vector<float> reals_;
  std::vector<Action> actions_;
};

}  // namespace elf
