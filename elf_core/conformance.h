#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "elf_core/registry.h"

namespace elf {

// How far a check has come. It is plain data, so that it can outlive a process that crashes.
struct Trail {
  // Such as "seed 3, after the moves 4 4 5".
  std::string describe() const;

  std::atomic<std::uint64_t> calls = 0;
  std::uint64_t steps = 0;  // Of all the episodes.
  const char* call = "the constructor";
  std::uint64_t seed = 0;
  int moves_made = 0;
  std::array<char, 2000> moves{};  // As many as fit.
};

// Plays random episodes from `seed` on, and checks the contracts of Game and TurnGame: observations
// are whole and in bounds, masks are right, the seed decides all chance, copies are independent,
// symmetries hold and episodes end. Throws at the first breach, with what reproduces it.
void check_conformance(const GameType& type, int episodes, std::uint64_t seed, Trail& trail);

inline void check_conformance(const GameType& type, int episodes, std::uint64_t seed = 0) {
  Trail trail;
  check_conformance(type, episodes, seed, trail);
}

}  // namespace elf
