#pragma once

#include <memory>
#include <span>
#include <vector>

#include "selfplay/search_run.h"

namespace elf {

// Searches each position afresh. A finished game gets no moves, and its outcome as the value.
// A result does not depend on the other positions.
std::vector<SearchResult> analyze(const GameType& type, const Agent& agent,
                                  std::span<const std::unique_ptr<TurnGame>> positions,
                                  int simulations, std::uint64_t seed, const RunOptions& run);

}  // namespace elf
