#pragma once

#include <cstdint>

#include "games/rts/geometry.h"

namespace elf::rts {

// How a unit is drawn. A plain one is a disc if it can walk, and otherwise a square.
enum class Look : std::uint8_t { kPlain, kGold, kFlag, kBearer };

// What all the units of a type have in common. Times are in ticks.
struct Kind {
  int id;  // Within its game.
  char letter;
  int hp;
  int defence = 0;
  int sight = 0;  // A Manhattan distance.
  float speed = 0;
  int attack = 0;
  int range = 0;  // Beyond 1, it fires bullets.
  int cooldown = 0;
  int cost = 0;
  int build_time = 0;  // Of whatever this one builds.
  Look look = Look::kPlain;

  bool mobile() const { return speed > 0; }
};

// An index among the world's units, which are in the order of their age. The world mends those that
// it holds when a unit goes. No other outlasts a tick.
using UnitIndex = int;
inline constexpr UnitIndex kNobody = -1;

struct Order {
  enum class Verb : std::uint8_t { kIdle, kMove, kApproach, kAttack, kGather, kBuild, kProduce };

  static Order move(Place site) { return {.verb = Verb::kMove, .site = site}; }
  // Until the target is gone.
  static Order approach(UnitIndex target) { return {Verb::kApproach, target}; }
  static Order attack(UnitIndex target) { return {Verb::kAttack, target}; }
  static Order gather(UnitIndex deposit, UnitIndex base) { return {Verb::kGather, deposit, base}; }
  static Order build(const Kind& product, Place site) {
    return {.verb = Verb::kBuild, .site = site, .product = &product};
  }
  // With a `turn` of -1, the builder tries its exits on the opposite sides.
  static Order produce(const Kind& product, float turn = 1) {
    return {.verb = Verb::kProduce, .product = &product, .turn = turn};
  }

  Verb verb = Verb::kIdle;
  UnitIndex target = kNobody;
  UnitIndex base = kNobody;
  Place site{};
  const Kind* product = nullptr;
  float turn = 1;
};

struct Unit {
  // Of a gathering or a building order.
  enum class Phase : std::uint8_t { kGoing, kWorking, kReturning };

  // The last answer of the path search, which holds for a few ticks between the same two cells.
  struct Route {
    int from = -1;
    int to = -1;
    int tick = 0;
    int via = -1;  // A cell, or -1 for straight at the goal.
  };

  bool is(const Kind& other) const { return kind == &other; }
  bool does(Order::Verb verb) const { return order.verb == verb; }
  bool idle() const { return does(Order::Verb::kIdle); }
  float health() const { return static_cast<float>(hp) / static_cast<float>(max_hp); }

  const Kind* kind = nullptr;
  int side = 0;
  int hp = 0;
  // The kind's, unless the game changes them.
  int max_hp = 0;
  int attack = 0;
  float speed = 0;

  Order order{};
  Phase phase = Phase::kGoing;
  int order_tick = 0;
  int strike_tick = 0;
  int work_tick = 0;  // When its gathering or building began.
  int hurt_tick = 0;  // 0 if it never was.
  UnitIndex last_attacker = kNobody;
  Route route{};
};

}  // namespace elf::rts
