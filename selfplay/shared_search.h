#pragma once

#include <functional>
#include <mutex>

#include "elf_core/thread_pool.h"
#include "selfplay/search_run.h"

namespace elf {

// One position, searched by PUCT on all threads. Each thread takes a batch of leaves from the tree,
// which virtual losses keep apart, and evaluates it outside the lock.
class SharedSearch {
 public:
  // The agent searches. Without a network, its threads only take turns.
  SharedSearch(const GameType& type, Agent agent, const RunOptions& options);

  // For use between calls of `run`.
  Search& search() { return search_; }
  const Search& search() const { return search_; }

  // Goes on with the search that has begun, until it ends or `stop`, which is asked before each
  // batch, says so. The root is evaluated in any case.
  void run(const std::function<bool()>& stop);

 private:
  struct Desk {
    Batch batch;
    std::vector<Search::Leaf> leaves{};
    std::vector<std::uint64_t> keys{};
  };

  // Returns whether there may be more to do.
  bool gather(Desk& desk, const std::function<bool()>& stop);
  void evaluate(Desk& desk);

  Agent agent_;
  ThreadPool pool_;
  EvaluationCache cache_;
  std::vector<Desk> desks_;  // By thread.

  std::mutex mutex_;
  Search search_;
  bool failed_ = false;
};

}  // namespace elf
