#include "games/rts/terrain.h"

namespace elf::rts {
namespace {

constexpr float kClearance = 0.5F;
constexpr float kSampleSpacing = 0.1F;
constexpr int kVisibleDetour = 4;  // What lies further round is not in a straight line.

bool overlap(Place a, Place b) { return squared_distance(a, b) < kClearance * kClearance; }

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
  const auto meets_wall = [&](int step) {
    for (int index = step; index <= samples; index += step) {
      const int cell = cell_of(sample(index));
      if (walls[cell] && is_inner(cell)) return true;
    }
    return false;
  };
  // A few of the samples find most walls.
  if (walls.any() && (meets_wall(8) || meets_wall(1))) return false;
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
  const auto path = find_path(blocked_cells(place(mover), 2, mover), cell_of(place(mover)),
                              cell_of(goal), kVisibleDetour);
  for (int index = path.size(); index-- > 0;) {
    if (is_clear(mover, centre_of(path[index]))) return path[index];
  }
  return -1;
}

}  // namespace elf::rts
