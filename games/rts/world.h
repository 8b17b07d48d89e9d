#pragma once

#include <string>

#include "games/rts/terrain.h"

namespace elf::rts {

// The units of two sides, and what their orders do from tick to tick. It is one flat value: no
// method but `text` allocates, and a copy shares only the kinds, which are constants.
class World {
 public:
  struct Death {
    const Kind* kind;
    int side;
    Place place;
    const Kind* killer;  // Null if that had gone before.
  };

  struct Bullet {
    Place place;
    UnitIndex shooter;
    UnitIndex target;
    int attack;
  };

  std::array<int, 2> money{};  // By side.

  int tick() const { return tick_; }
  const Terrain& terrain() const { return terrain_; }
  void set_walls(const CellSet& walls) { terrain_.walls = walls; }

  int count() const { return units_.size(); }
  const Unit& operator[](UnitIndex index) const { return units_[index]; }
  Unit& operator[](UnitIndex index) { return units_[index]; }
  Place place(UnitIndex index) const { return terrain_.place(index); }
  // The oldest unit of a side that passes a test, or kNobody.
  template <class Test>
  UnitIndex first(int side, const Test& test) const {
    for (UnitIndex index = 0; index < count(); ++index) {
      if (units_[index].side == side && test(index)) return index;
    }
    return kNobody;
  }
  UnitIndex first(int side, const Kind& kind) const {
    return first(side, [&](UnitIndex index) { return units_[index].is(kind); });
  }
  // The nearest such, if its squared distance is below `limit`.
  template <class Test>
  UnitIndex nearest(int side, Place to, float limit, const Test& test) const {
    UnitIndex found = kNobody;
    for (UnitIndex index = 0; index < count(); ++index) {
      const float distance = squared_distance(place(index), to);
      if (units_[index].side != side || distance >= limit || !test(index)) continue;
      found = index;
      limit = distance;
    }
    return found;
  }

  // Returns kNobody if another unit is in the way, or the world is full. Walls are not looked at.
  UnitIndex add(const Kind& kind, int side, Place place);
  // Ends the orders that name it. Later units move down by one.
  void remove(UnitIndex index);
  // It replaces the unit's order, unless that is a busy building's or an attack on the same target.
  void command(UnitIndex index, const Order& order);

  std::span<const Bullet> bullets() const { return bullets_; }

  void advance();
  // Of the last tick.
  const FlatList<Death, kMaxUnits>& deaths() const { return deaths_; }
  bool jammed() const { return jammed_; }

  CellSet visible_cells(int side) const;

  // Side 0 is in capitals.
  std::string text() const;

 private:
  static constexpr int kJamTicks = 30;

  // Orders see the world as the tick found it, and so put off their changes.
  struct Effect {
    enum class Type : std::uint8_t { kStep, kHit, kFire, kHarvest, kPay, kCreate };

    Type type;
    UnitIndex actor;
    UnitIndex target;
    int amount;
    Place place;
  };
  static constexpr int kMaxBullets = 2 * kMaxUnits;
  using Effects = FlatList<Effect, kMaxBullets + 2 * kMaxUnits>;

  void fly_bullets(Effects& effects);
  void obey(UnitIndex index, Effects& effects);
  void obey_attack(UnitIndex index, Effects& effects);
  void obey_gather(UnitIndex index, Effects& effects);
  void obey_build(UnitIndex index, Effects& effects);
  // Takes a step, and returns the squared distance from before it.
  float walk(UnitIndex index, Place goal, Effects& effects);
  Place waypoint(UnitIndex index, Place goal);

  void apply(const Effect& effect);
  void hit(const Effect& effect);
  void create(UnitIndex builder);
  void bury();

  int tick_ = 0;
  FlatList<Unit, kMaxUnits> units_;
  Terrain terrain_;
  FlatList<std::int16_t, kMaxUnits> busy_;  // The latest orders first, and a tick's as they came.
  FlatList<Bullet, kMaxBullets> bullets_;
  FlatList<Death, kMaxUnits> deaths_;
  bool any_dying_ = false;
  std::array<int, kJamTicks> failed_steps_{};  // A ring, by tick.
  bool jammed_ = false;
};

}  // namespace elf::rts
