#include "games/rts/terrain.h"

#include <functional>

namespace elf::rts {
namespace {

constexpr float kClearance = 0.5F;
constexpr float kSampleSpacing = 0.1F;

bool overlap(Place a, Place b) { return squared_distance(a, b) < kClearance * kClearance; }

// A* over four neighbours. Returns the cell before each, of which the goal has none if it cannot
// be reached. Among equally short paths it prefers the straightest, and so opens few cells.
std::array<std::int16_t, kCells> search_path(const CellSet& blocked, int start, int goal) {
  std::array<std::int16_t, kCells> before;
  std::array<std::int16_t, kCells> costs;
  before.fill(-1);
  costs.fill(kCells);
  // An entry holds the estimate, the squared distance to the goal and the cell, in ten bits each.
  FlatList<std::uint32_t, 4 * kCells> open;
  const auto reach = [&](int cell, int cost) {
    const int dx = std::abs(cell % kSide - goal % kSide);
    const int dy = std::abs(cell / kSide - goal / kSide);
    costs[cell] = static_cast<std::int16_t>(cost);
    open.push_back((cost + dx + dy) << 20 | (dx * dx + dy * dy) << 10 | cell);
    std::ranges::push_heap(open, std::greater{});
  };
  for (reach(start, 0); !open.empty() && before[goal] < 0;) {
    const auto cell = static_cast<int>(open[0] & 1023);
    std::ranges::pop_heap(open, std::greater{});
    open.pop_back();
    for_each_neighbour(cell, [&](int next) {
      if ((blocked[next] && next != goal) || costs[next] <= costs[cell] + 1) return;
      before[next] = static_cast<std::int16_t>(cell);
      reach(next, costs[cell] + 1);
    });
  }
  return before;
}

}  // namespace

void Terrain::remove(UnitIndex unit) {
  for (--count_; unit < count_; ++unit) move(unit, place(unit + 1));
}

bool Terrain::is_crowded(Place spot, UnitIndex mover) const {
  int overlaps = 0;
  for (UnitIndex unit = 0; unit < count_; ++unit) overlaps += int{overlap(place(unit), spot)};
  return overlaps > int{mover != kNobody && overlap(place(mover), spot)};
}

// The line is sampled, and the first sample in each cell between its ends must be free. Only the
// few samples that lie beside a unit can fail for it.
bool Terrain::is_clear(UnitIndex mover, Place goal) const {
  const Place start = place(mover);
  const float length = std::sqrt(squared_distance(start, goal));
  const auto samples = static_cast<int>(length / kSampleSpacing);
  if (samples == 0) return true;
  const Place direction = (goal - start) * (1 / length);
  const auto sample = [&](int index) {
    return start + direction * (kSampleSpacing * static_cast<float>(index));
  };
  const auto is_inner = [first = cell_of(start), last = cell_of(goal)](int cell) {
    return cell != first && cell != last;
  };
  for (int index = 1, end = walls.any() ? samples : 0; index <= end; ++index) {
    const int cell = cell_of(sample(index));
    if (walls[cell] && is_inner(cell)) return false;
  }
  for (UnitIndex unit = 0; unit < count_; ++unit) {
    const Place offset = place(unit) - start;
    if (std::abs(offset.x * direction.y - offset.y * direction.x) >= kClearance) continue;
    if (unit == mover) continue;
    const auto middle = static_cast<int>(offset.dot(direction) / kSampleSpacing);
    for (int index = std::max(middle - 5, 1); index <= std::min(middle + 6, samples); ++index) {
      const int cell = cell_of(sample(index));
      if (cell != cell_of(sample(index - 1)) && is_inner(cell) &&
          overlap(sample(index), place(unit))) {
        return false;
      }
    }
  }
  return true;
}

CellSet Terrain::blocked_cells(Place around, float radius, UnitIndex mover) const {
  CellSet blocked = walls;
  for (UnitIndex unit = 0; unit < count_; ++unit) {
    // No other centre can be that near.
    const int cell = cell_of(place(unit));
    if (unit != mover && overlap(centre_of(cell), place(unit)) &&
        squared_distance(centre_of(cell), around) < radius * radius) {
      blocked[cell] = true;
    }
  }
  return blocked;
}

int Terrain::plan(UnitIndex mover, Place goal) const {
  if (is_clear(mover, goal)) return -1;
  // Units further off will have moved by then.
  const auto before =
      search_path(blocked_cells(place(mover), 2, mover), cell_of(place(mover)), cell_of(goal));
  for (int cell = cell_of(goal); before[cell] >= 0; cell = before[cell]) {
    if (is_clear(mover, centre_of(cell))) return cell;
  }
  return -1;
}

std::array<std::int16_t, kCells> Terrain::steps_from(const CellSet& sources, int most) const {
  const CellSet blocked = blocked_cells({0, 0}, 2 * kSide, kNobody);
  std::array<std::int16_t, kCells> steps;
  FlatList<int, kCells> queue;
  for (int cell = 0; cell < kCells; ++cell) {
    steps[cell] = sources[cell] ? 0 : -1;
    if (sources[cell]) queue.push_back(cell);
  }
  for (int head = 0; head < queue.size() && steps[queue[head]] < most; ++head) {
    for_each_neighbour(queue[head], [&](int next) {
      if (blocked[next] || steps[next] >= 0) return;
      steps[next] = static_cast<std::int16_t>(steps[queue[head]] + 1);
      queue.push_back(next);
    });
  }
  return steps;
}

}  // namespace elf::rts
