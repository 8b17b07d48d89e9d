#pragma once

#include <cstddef>

namespace elf {

// While it lives, LibTorch refuses this thread any one allocation of more than `bytes`. A model
// file can name any size, and not every operator can say beforehand what it will need.
class AllocationLimit {
 public:
  explicit AllocationLimit(std::size_t bytes);
  ~AllocationLimit();
  AllocationLimit(const AllocationLimit&) = delete;
  AllocationLimit& operator=(const AllocationLimit&) = delete;

 private:
  std::size_t previous_;
};

}  // namespace elf
