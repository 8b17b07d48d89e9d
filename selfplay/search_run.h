#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "collectors/context.h"
#include "selfplay/agent.h"
#include "selfplay/evaluation_cache.h"

namespace elf {

// One numbered job at a time, such as a game or a position, as a series of searches.
class Job {
 public:
  // A search that has begun, and the index of the agent that evaluates its leaves. With no search,
  // the job waits for something outside, and is to be asked again.
  struct Turn {
    Search* search;
    int agent;
  };

  virtual ~Job() = default;
  virtual void start(std::int64_t number) = 0;
  // Acts on the search that has ended, if any, and begins the next. Nothing ends the job.
  virtual std::optional<Turn> next_turn() = 0;
};

// How searches are spread over the machine. None of it changes their results.
struct RunOptions {
  int threads = 0;        // 0 means every available CPU.
  int batch_size = 0;     // 0 means what suits the device.
  int parallel_jobs = 0;  // 0 means enough to fill every batch, or fewer if the trees are huge.
  int cache_megabytes = 32;

  const RunOptions& checked() const;
  std::size_t cache_bytes() const { return static_cast<std::size_t>(cache_megabytes) << 20; }
};

struct SearchCounts {
  std::int64_t jobs = 0;
  std::int64_t searches = 0;
  std::int64_t simulations = 0;
  std::int64_t evaluations = 0;  // Leaves that an agent evaluated. Cache hits are not among them.
  std::int64_t cache_hits = 0;
};

// Runs jobs side by side in the background, so that their leaves share batches.
class SearchRun {
 public:
  using JobFactory = std::function<std::unique_ptr<Job>()>;
  static constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max() / 2;

  // The jobs are numbered from 0 to `jobs` - 1. A search of theirs has at most `simulations`.
  SearchRun(const GameType& type, std::vector<Agent> agents, std::int64_t jobs, int simulations,
            const JobFactory& make_job, const RunOptions& options);

  // Returns whether the run has ended, and rethrows the error that ended it.
  bool wait(Seconds timeout = Context::kForever) { return context_->wait(timeout); }
  void stop() { context_->stop(); }
  SearchCounts counts() const;

 private:
  class JobActor;

  std::vector<Agent> agents_;
  std::deque<EvaluationCache> caches_;  // By agent.
  std::int64_t jobs_;
  std::atomic<std::int64_t> next_job_ = 0;
  mutable std::mutex counts_mutex_;
  SearchCounts counts_;
  std::unique_ptr<Context> context_;  // Last: its threads use all the rest.
};

}  // namespace elf
