#pragma once

#include "games/rts/paths.h"
#include "games/rts/unit.h"

namespace elf::rts {

inline constexpr int kMaxUnits = 128;

// The walls, and where the units stand. Each is a disc, and no two centres are nearer than 0.5.
class Terrain {
 public:
  CellSet walls;

  Place place(UnitIndex unit) const { return {xs_[unit], ys_[unit]}; }
  void add(Place place) { move(count_++, place); }
  void move(UnitIndex unit, Place place) {
    xs_[unit] = place.x;
    ys_[unit] = place.y;
  }
  void remove(UnitIndex unit);

  // Whether a unit other than `mover` is in the way there.
  bool is_crowded(Place spot, UnitIndex mover = kNobody) const;
  bool is_free(Place spot, UnitIndex mover = kNobody) const {
    return on_map(spot) && !walls[cell_of(spot)] && !is_crowded(spot, mover);
  }

  // The cell that `mover` should head for on its way to `goal`, or -1 to go straight there.
  int plan(UnitIndex mover, Place goal) const;

  // The walls, and the cells whose centres are taken.
  CellSet blocked_cells() const { return blocked_cells({0, 0}, 2 * kSide, kNobody); }

 private:
  bool is_clear(UnitIndex mover, Place goal) const;
  // Counts only the other units, within `radius` of `around`.
  CellSet blocked_cells(Place around, float radius, UnitIndex mover) const;

  int count_ = 0;
  // Apart from the units and from each other, so that a search for a collision is vectorised.
  std::array<float, kMaxUnits> xs_{};
  std::array<float, kMaxUnits> ys_{};
};

}  // namespace elf::rts
