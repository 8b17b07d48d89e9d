#include "kernels/edge_classes.h"

#include <algorithm>
#include <map>

#include "kernels/bounded_cache.h"

namespace elf {
namespace {

constexpr int kAllLost = -1;

// Numbers the sets of taps lost along one axis, with 0 for the empty set. A hole is no loss.
std::vector<int> losses_along(const Geometry& geometry, const Geometry::Axis& axis) {
  std::map<std::vector<bool>, int> numbers{{std::vector<bool>(axis.taps, false), 0},
                                           {std::vector<bool>(axis.taps, true), kAllLost}};
  std::vector<int> losses(axis.result);
  std::vector<bool> lost(axis.taps);
  for (int position = 0; position < axis.result; ++position) {
    for (int tap = 0; tap < axis.taps; ++tap) {
      lost[tap] = geometry.read(axis, position, tap) == Geometry::kPadding;
    }
    losses[position] = numbers.try_emplace(lost, numbers.size()).first->second;
  }
  return losses;
}

EdgeClasses classify(const Geometry& geometry) {
  const std::vector<Geometry::Axis>& axes = geometry.axes;
  const std::int64_t positions = geometry.result_cells();
  std::vector<std::vector<int>> losses;
  losses.reserve(axes.size());
  for (const Geometry::Axis& axis : axes) losses.push_back(losses_along(geometry, axis));

  // The taps that survive are the product of each axis's survivors. So the losses along the axes
  // identify the class, except that an axis that loses all leaves nothing of the others.
  std::vector<int> key(axes.size());
  std::map<std::vector<int>, int> classes{{key, 0}};
  EdgeClasses result;
  for (std::int64_t position = 0; position < positions; ++position) {
    std::int64_t rest = position;
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      key[axis] = losses[axis][rest % std::ssize(losses[axis])];
      rest /= std::ssize(losses[axis]);
    }
    if (std::ranges::count(key, kAllLost) > 0) std::ranges::fill(key, kAllLost);
    result.of_position.push_back(classes.try_emplace(key, classes.size()).first->second);
  }
  result.count = static_cast<int>(classes.size()) - 1;
  return result;
}

}  // namespace

std::shared_ptr<const EdgeClasses> EdgeClasses::of(const Geometry& geometry) {
  static BoundedCache<Geometry, EdgeClasses> cache;
  return cache.get(geometry, [&] { return classify(geometry); });
}

}  // namespace elf
