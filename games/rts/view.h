#pragma once

#include <algorithm>
#include <span>

#include "games/rts/world.h"

namespace elf::rts {

// What one side can see, mirrored so that every side finds its home in the same corner. Whatever a
// player is shown comes through here.
class View {
 public:
  // A map has two planes for each kind, own and then enemy, and these after them.
  enum Plane : std::uint8_t { kHealth, kIdle, kVisible, kOtherPlanes };
  static constexpr int planes(int kinds) { return 2 * kinds + kOtherPlanes; }

  View(const World& world, int side, bool fog, bool mirror_x = false, bool mirror_y = false)
      : world_(world),
        side_(side),
        mirror_x_(mirror_x),
        mirror_y_(mirror_y),
        visible_(fog ? world.visible_cells(side) : ~CellSet()) {}

  int side() const { return side_; }
  const CellSet& visible() const { return visible_; }
  bool sees(UnitIndex unit) const { return visible_[cell_of(world_.place(unit))]; }

  // Each is its own inverse.
  Place mirrored(Place place) const {
    return {mirror_x_ ? kSide - 1 - place.x : place.x, mirror_y_ ? kSide - 1 - place.y : place.y};
  }
  int mirrored(int cell) const { return cell_of(mirrored(centre_of(cell))); }
  int cell(UnitIndex unit) const { return mirrored(cell_of(world_.place(unit))); }

  template <class Visit>
  void for_each_unit(const Visit& visit) const {
    for (UnitIndex unit = 0; unit < world_.count(); ++unit) {
      if (sees(unit)) visit(unit, world_[unit], world_[unit].side == side_);
    }
  }

  // The kinds' planes count units. Health is in quarters, rounded up, of the fittest in the cell.
  void write_map(int kinds, std::span<std::uint8_t> map) const {
    std::ranges::fill(map, 0);
    const auto plane = [&](int index) {
      return map.subspan(static_cast<std::size_t>(index) * kCells);
    };
    for_each_unit([&](UnitIndex index, const Unit& unit, bool own) {
      const int at = cell(index);
      ++plane(unit.kind->id + (own ? 0 : kinds))[at];
      std::uint8_t& health = plane(2 * kinds + kHealth)[at];
      health = std::max(health, static_cast<std::uint8_t>(std::ceil(4 * unit.health())));
      plane(2 * kinds + kIdle)[at] |= std::uint8_t{own && unit.idle()};
    });
    std::uint8_t* seen = plane(2 * kinds + kVisible).data();
    for (int y = 0; y < kSide; ++y) {
      const int first = (mirror_y_ ? kSide - 1 - y : y) * kSide;
      for (int x = 0; x < kSide; ++x)
        *seen++ = std::uint8_t{visible_[first + (mirror_x_ ? kSide - 1 - x : x)]};
    }
  }

 private:
  const World& world_;
  int side_;
  bool mirror_x_;
  bool mirror_y_;
  CellSet visible_;
};

// At most nine discs fit into a cell.
inline constexpr int kMostInCell = 9;

// Fills a row of facts, each scaled to about 1.
class FactWriter {
 public:
  static constexpr float kLimit = 8;

  explicit FactWriter(std::span<float> facts) : rest_(facts) { std::ranges::fill(facts, 0); }

  template <class Number>
  void add(Number value, float unit = 1) {
    rest_[0] = std::clamp(static_cast<float>(value) / unit, -kLimit, kLimit);
    rest_ = rest_.subspan(1);
  }

 private:
  std::span<float> rest_;
};

}  // namespace elf::rts
