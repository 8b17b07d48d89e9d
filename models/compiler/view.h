#pragma once

#include <memory>
#include <span>

#include "models/compiler/index_maps.h"

namespace elf {

// A value as elements of stores: buffers, or inputs that have not been read yet.
struct View {
  // An element of a store, in row-major order.
  struct Source {
    static constexpr std::int32_t kZero = -1;  // In place of a store.
    std::int32_t store;
    std::int32_t element;
  };

  // Picks from the elements of all `parts`, counted through. An index of -1 picks a zero.
  static View pick(std::span<const View> parts, const IndexMap& indices);

  Source at(std::int64_t element) const {
    return sources ? (*sources)[element] : Source{store, static_cast<std::int32_t>(element)};
  }

  std::int64_t size;
  std::int32_t store;  // kZero unless all its elements come from this one.
  std::shared_ptr<const std::vector<Source>> sources{};  // Null if it is the whole store, in order.
};

}  // namespace elf
