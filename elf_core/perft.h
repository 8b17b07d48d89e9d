#pragma once

#include <cstdint>

#include "elf_core/registry.h"

namespace elf {

// The number of sequences of `depth` moves from the start. Finished games are not extended.
std::uint64_t perft(const GameType& type, int depth);

}  // namespace elf
