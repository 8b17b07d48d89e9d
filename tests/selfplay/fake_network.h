#pragma once

#include <atomic>

#include "selfplay/agent.h"

namespace elf {

// Outputs that depend on the whole observation and on nothing else, as a network's do.
struct FakeNetwork final : Evaluator {
  void evaluate(Batch& batch) const override {
    rows += batch.rows;
    ++batches;
    for (int row = 0; row < batch.rows; ++row) {
      std::uint64_t hash = weights;
      for (const auto byte : batch.inputs.row(row).get<std::uint8_t>()) hash = hash * 31 + byte;
      Rng rng(hash);
      for (float& logit : batch.replies.row(row).get<float>(kPolicy)) logit = 2 * rng.uniform();
      batch.replies.row(row).get<float>(kValue)[0] = scale * (rng.uniform() - 0.5F);
    }
  }
  std::uint64_t generation() const override { return weights; }

  std::atomic<std::uint64_t> weights = 0;
  float scale = 1;
  mutable std::atomic<std::int64_t> rows = 0;
  mutable std::atomic<std::int64_t> batches = 0;
};

}  // namespace elf
