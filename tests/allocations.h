#pragma once

#include <cstdint>

namespace elf {

// How often this thread has allocated memory.
std::int64_t allocation_count();

}  // namespace elf
