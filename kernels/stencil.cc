#include "kernels/stencil.h"

#include <map>

#include "elf_core/error.h"
#include "kernels/bounded_cache.h"

namespace elf {
namespace {

constexpr std::size_t kMaxEntries = 1 << 24;

std::vector<Stencil::Group> groups_along(const Geometry& geometry, const Geometry::Axis& axis) {
  std::vector<Stencil::Group> groups;
  std::map<std::vector<int>, std::size_t> numbers;
  std::vector<int> live;
  for (int position = 0; position < axis.result; ++position) {
    live.clear();
    for (int tap = 0; tap < axis.taps; ++tap) {
      if (geometry.read(axis, position, tap) >= 0) live.push_back(tap);
    }
    const int first = live.empty() ? 0 : geometry.read(axis, position, live[0]);
    const auto [entry, is_new] = numbers.try_emplace(live, groups.size());
    if (is_new) {
      std::vector<Tap>& taps = groups.emplace_back().taps;
      for (const int tap : live) taps.push_back({tap, geometry.read(axis, position, tap) - first});
    }
    groups[entry->second].cells.push_back({first, position});
  }
  return groups;
}

Stencil::Group combine(const Stencil::Group& outer, const Stencil::Group& inner,
                       const Geometry::Axis& axis) {
  Stencil::Group both;
  for (const Tap& a : outer.taps) {
    for (const Tap& b : inner.taps) {
      both.taps.push_back({a.index * axis.taps + b.index, a.offset * axis.source + b.offset});
    }
  }
  for (const Stencil::Cell& a : outer.cells) {
    for (const Stencil::Cell& b : inner.cells) {
      both.cells.push_back({a.source * axis.source + b.source, a.result * axis.result + b.result});
    }
  }
  return both;
}

Stencil build(const Geometry& geometry) {
  std::vector<Stencil::Group> groups = {{{{0, 0}}, {{0, 0}}}};
  for (const Geometry::Axis& axis : geometry.axes) {
    std::vector<Stencil::Group> finer;
    const std::vector<Stencil::Group> along = groups_along(geometry, axis);
    std::size_t entries = 0;
    for (const Stencil::Group& outer : groups) {
      for (const Stencil::Group& inner : along) {
        entries += outer.taps.size() * inner.taps.size() + 8;
        require(entries <= kMaxEntries, "a filter of {} taps meets its padding in too many ways",
                geometry.taps());
        finer.push_back(combine(outer, inner, axis));
      }
    }
    groups = std::move(finer);
  }
  return {std::move(groups)};
}

}  // namespace

std::shared_ptr<const Stencil> Stencil::of(const Geometry& geometry) {
  static BoundedCache<Geometry, Stencil> cache;
  return cache.get(geometry, [&] { return build(geometry); });
}

std::size_t Stencil::bytes() const {
  std::size_t total = 0;
  for (const Group& group : groups) {
    total += sizeof(Group) + group.taps.size() * sizeof(Tap) + group.cells.size() * sizeof(Cell);
  }
  return total;
}

std::int64_t Stencil::products() const {
  std::int64_t total = 0;
  for (const Group& group : groups) total += std::ssize(group.taps) * std::ssize(group.cells);
  return total;
}

}  // namespace elf
