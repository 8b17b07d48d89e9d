#include "selfplay/evaluation_cache.h"

#include <algorithm>
#include <string_view>

#include "elf_core/random.h"

namespace elf {

EvaluationCache::EvaluationCache(std::size_t bytes, int moves)
    : moves_(moves),
      slots_(bytes / (sizeof(Slot) + moves_ * sizeof(float))),
      logits_(slots_.size() * moves_) {}

std::uint64_t EvaluationCache::key(const Table& observations, int row, std::uint64_t generation) {
  std::uint64_t hash = Rng::mix(generation);
  for (std::size_t index = 0; index < observations.specs().size(); ++index) {
    const auto bytes = observations.row(row).get<const char>(index);
    hash = Rng::mix(hash + std::hash<std::string_view>{}({bytes.data(), bytes.size()}));
  }
  return std::max<std::uint64_t>(hash, 1);
}

bool EvaluationCache::find(std::uint64_t key, std::span<float> logits, float& value) {
  if (slots_.empty()) return false;
  const std::size_t index = key % slots_.size();
  Slot& slot = slots_[index];
  if (slot.busy.test_and_set(std::memory_order_acquire)) return false;
  const bool found = slot.key == key;
  if (found) {
    std::copy_n(&logits_[index * moves_], moves_, logits.begin());
    value = slot.value;
  }
  slot.busy.clear(std::memory_order_release);
  return found;
}

void EvaluationCache::insert(std::uint64_t key, std::span<const float> logits, float value) {
  if (slots_.empty()) return;
  const std::size_t index = key % slots_.size();
  Slot& slot = slots_[index];
  if (slot.busy.test_and_set(std::memory_order_acquire)) return;
  slot.key = key;
  slot.value = value;
  std::ranges::copy(logits, &logits_[index * moves_]);
  slot.busy.clear(std::memory_order_release);
}

}  // namespace elf
