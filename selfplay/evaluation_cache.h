#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "elf_core/table.h"

namespace elf {

// A fixed-size table of network outputs that all workers share. It keeps them bit for bit, so a
// hit never changes a search. A slot that another thread is using counts as a miss: nobody waits.
class EvaluationCache {
 public:
  EvaluationCache(std::size_t bytes, int moves);

  // Hashes the observation itself, so the key covers all that the network sees.
  static std::uint64_t key(const Table& observations, int row, std::uint64_t generation);

  bool find(std::uint64_t key, std::span<float> logits, float& value);
  void insert(std::uint64_t key, std::span<const float> logits, float value);

 private:
  struct Slot {
    std::uint64_t key = 0;  // 0 for none.
    float value = 0;
    std::atomic_flag busy;
  };

  std::size_t moves_;
  std::vector<Slot> slots_;
  std::vector<float> logits_;  // [slots][moves]
};

}  // namespace elf
