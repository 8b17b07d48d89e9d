#include "selfplay/shared_search.h"

#include <thread>

#include "elf_core/cpus.h"
#include "elf_core/error.h"

namespace elf {

SharedSearch::SharedSearch(const GameType& type, Agent agent, const RunOptions& options)
    : agent_(std::move(agent)),
      pool_(resolve_threads(options.threads)),
      cache_(agent_.evaluator ? options.checked().cache_bytes() : 0, type.spec().mask_size()),
      search_(type, agent_.search) {
  require(agent_.search.rule != Rule::kGumbel, "a search on many threads needs PUCT at the root");
  const auto devices = agent_.evaluator ? agent_.evaluator->devices() : std::vector<Device>(1);
  const int usual_rows = devices[0].streams > 0 ? 64 : 8;
  const int rows = options.checked().batch_size > 0 ? options.batch_size : usual_rows;
  for (int thread = 0; thread < pool_.threads(); ++thread) {
    const int device = thread % static_cast<int>(devices.size());
    const Allocator& allocator = devices[device].allocator;
    Desk& desk = desks_.emplace_back(
        Batch{.inputs = Table(type.spec().observations, rows, allocator),
              .replies = Table(Evaluator::replies(type.spec()), rows, allocator),
              .device = device});
    desk.keys.resize(rows);
    for (int row = 0; row < rows; ++row) desk.leaves.push_back({type.create_turn_game()});
  }
}

void SharedSearch::run(const std::function<bool()>& stop) {
  failed_ = false;
  pool_.for_each(pool_.threads(), [&](std::int64_t thread) {
    try {
      for (Desk& desk = desks_[thread]; gather(desk, stop);) {
        desk.batch.rows > 0 ? evaluate(desk) : std::this_thread::yield();
      }
    } catch (...) {
      // The others would wait for ever for this thread's leaves.
      const std::scoped_lock lock(mutex_);
      failed_ = true;
      throw;
    }
  });
}

bool SharedSearch::gather(Desk& desk, const std::function<bool()>& stop) {
  Batch& batch = desk.batch;
  batch.rows = 0;
  std::unique_lock lock(mutex_);
  const int visits = search_.tree().root().visits;
  if (failed_ || !search_.running() || (visits > 0 && stop())) return false;
  // A young tree is not swamped with leaves that were all chosen in ignorance.
  const int wanted =
      std::min(1 + visits / (4 * pool_.threads()), static_cast<int>(desk.leaves.size()));
  // Bounded, since endings and cache hits fill no row.
  for (int tries = 0; batch.rows < wanted && tries < 4 * wanted && search_.running(); ++tries) {
    Search::Leaf& leaf = desk.leaves[batch.rows];
    const Search::Descent descent = search_.descend(leaf);
    if (descent == Search::Descent::kBlocked) break;
    if (descent == Search::Descent::kSettled) continue;
    if (!agent_.evaluator) {
      const bool plays_out = agent_.kind == Agent::Kind::kRollout;
      search_.evaluate(leaf, {}, plays_out ? leaf.position->play_out(search_.rng()) : 0);
      continue;
    }
    lock.unlock();
    const Row row = batch.inputs.row(batch.rows);
    leaf.position->observe(leaf.position->mover(), row);
    const std::uint64_t key = desk.keys[batch.rows] =
        EvaluationCache::key(batch.inputs, batch.rows, agent_.evaluator->generation());
    const std::span<float> logits = batch.replies.row(batch.rows).get<float>(Evaluator::kPolicy);
    float value = 0;
    const bool known = cache_.find(key, logits, value);
    lock.lock();
    if (known) search_.evaluate(leaf, logits, value);
    batch.rows += known ? 0 : 1;
  }
  return true;
}

void SharedSearch::evaluate(Desk& desk) {
  agent_.evaluator->evaluate(desk.batch);
  const std::scoped_lock lock(mutex_);
  for (int row = 0; row < desk.batch.rows; ++row) {
    const auto logits = desk.batch.replies.row(row).get<const float>(Evaluator::kPolicy);
    const float value = *desk.batch.replies.data<float>(Evaluator::kValue, row);
    search_.evaluate(desk.leaves[row], logits, value);
    cache_.insert(desk.keys[row], logits, value);
  }
}

}  // namespace elf
