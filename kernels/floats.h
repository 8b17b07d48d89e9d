#pragma once

#include <cstdint>
#include <memory>

#include "elf_core/tensor.h"

namespace elf {

// Floats that start on a cache line, for packed weights and for scratch space.
class Floats {
 public:
  Floats() = default;
  explicit Floats(std::int64_t count) { reserve(count); }

  // Makes room for `count` floats. The contents are unspecified after it grows.
  float* reserve(std::int64_t count) {
    if (count > capacity_) {
      memory_ = allocate_aligned(count * sizeof(float));
      capacity_ = count;
    }
    return data();
  }

  float* data() const { return reinterpret_cast<float*>(memory_.get()); }

 private:
  std::shared_ptr<std::byte> memory_;
  std::int64_t capacity_ = 0;
};

}  // namespace elf
