#include "selfplay/search_run.h"

#include <algorithm>

#include "elf_core/cpus.h"
#include "elf_core/error.h"

namespace elf {

// Drives a job's searches. An agent's channel has the agent's index.
class SearchRun::JobActor final : public Actor {
 public:
  JobActor(SearchRun& run, const GameType& type, std::unique_ptr<Job> job)
      : run_(run),
        job_(std::move(job)),
        playout_(type.create_turn_game()),
        observation_(type.spec().observations, 1),
        logits_(type.spec().mask_size()) {}

  Request advance() override {
    // Bounded, so that a stop is noticed even when no leaf needs the network.
    constexpr int kStepsBetweenYields = 256;
    for (int step = 0; step < kStepsBetweenYields; ++step) {
      if (turn_.search == nullptr || !turn_.search->running()) {
        if (!move_on()) return {Request::kDone};
        if (in_job_ && turn_.search == nullptr) break;
      } else if (const TurnGame* leaf = turn_.search->simulate()) {
        if (!evaluate_here(*leaf)) return {turn_.agent};
      }
    }
    return {Request::kYield};
  }

  void write(const Slice& slice) override {
    observation_.get_row(0, slice.batch.inputs.row(slice.first));
  }

  void read(const Slice& slice) override {
    const Row replies = slice.batch.replies.row(slice.first);
    const auto logits = replies.get<const float>(Evaluator::kPolicy);
    const float value = replies.get<const float>(Evaluator::kValue)[0];
    ++fresh_.evaluations;
    turn_.search->evaluate(logits, value);
    run_.caches_[turn_.agent].insert(key_, logits, value);
  }

 private:
  // Goes to the next search or the next job. Returns false when there are no more jobs.
  bool move_on() {
    if (turn_.search != nullptr) {
      ++fresh_.searches;
      fresh_.simulations += turn_.search->simulations_run();
    } else if (!in_job_) {
      const std::int64_t number = run_.next_job_++;
      if (number >= run_.jobs_) return false;
      job_->start(number);
    }
    const std::optional<Job::Turn> next = job_->next_turn();
    in_job_ = next.has_value();
    turn_ = next.value_or(Job::Turn{});
    const std::scoped_lock lock(run_.counts_mutex_);
    SearchCounts& total = run_.counts_;
    total.jobs += in_job_ ? 0 : 1;
    total.searches += fresh_.searches;
    total.simulations += fresh_.simulations;
    total.evaluations += fresh_.evaluations;
    total.cache_hits += fresh_.cache_hits;
    fresh_ = {};
    return true;
  }

  // Returns false if the leaf must go to the network.
  bool evaluate_here(const TurnGame& leaf) {
    const Agent& agent = run_.agents_[turn_.agent];
    float value = 0;
    if (agent.kind != Agent::Kind::kNetwork) {
      if (agent.kind == Agent::Kind::kRollout) value = play_out(leaf);
      ++fresh_.evaluations;
      turn_.search->evaluate({}, value);
      return true;
    }
    leaf.observe(leaf.mover(), observation_.row(0));
    key_ = EvaluationCache::key(observation_, 0, agent.evaluator->generation());
    if (!run_.caches_[turn_.agent].find(key_, logits_, value)) return false;
    ++fresh_.cache_hits;
    turn_.search->evaluate(logits_, value);
    return true;
  }

  float play_out(const TurnGame& leaf) {
    playout_->copy_from(leaf);
    return playout_->play_out(turn_.search->rng());
  }

  SearchRun& run_;
  std::unique_ptr<Job> job_;
  bool in_job_ = false;
  Job::Turn turn_{};  // No search between jobs.
  SearchCounts fresh_;
  std::unique_ptr<TurnGame> playout_;
  Table observation_;
  std::uint64_t key_ = 0;
  std::vector<float> logits_;
};

const RunOptions& RunOptions::checked() const {
  require_range("the batch size", batch_size, 0, 1 << 16);
  require_range("the number of parallel games", parallel_jobs, 0, 1 << 20);
  require_range("the cache's size in megabytes", cache_megabytes, 0, 1 << 20);
  return *this;
}

SearchRun::SearchRun(const GameType& type, std::vector<Agent> agents, std::int64_t jobs,
                     int simulations, const JobFactory& make_job, const RunOptions& options)
    : agents_(std::move(agents)), jobs_(jobs) {
  require_range("simulations", simulations, 0, Search::kMaxSimulations);
  const int moves = type.spec().mask_size();
  const int threads = resolve_threads(options.checked().threads);

  std::vector<Device> devices = {Device{}};
  for (const Agent& agent : agents_) {
    if (agent.evaluator) devices = agent.evaluator->devices();
  }
  int streams = 0;
  for (const Device& device : devices) streams += device.streams;
  const int batch_size = options.batch_size > 0 ? options.batch_size : streams > 0 ? 1024 : 64;

  std::vector<Channel> channels;
  bool batched = false;
  bool has_engine = false;
  for (const Agent& agent : agents_) {
    const bool has_network = agent.kind == Agent::Kind::kNetwork;
    batched = batched || has_network;
    has_engine = has_engine || agent.kind == Agent::Kind::kEngine;
    caches_.emplace_back(has_network ? options.cache_bytes() : 0, moves);
    channels.push_back({.name = "leaves",
                        .batch_size = has_network ? batch_size : 1,
                        .inputs = type.spec().observations,
                        .replies = Evaluator::replies(type.spec()),
                        .server = [&agent](Batch& batch) { agent.evaluator->evaluate(batch); }});
  }

  // Without a network there is nothing to batch, and one tree a thread stays in cache. An engine
  // needs a process for each game, and a core while it thinks.
  batched = batched && !has_engine;
  std::int64_t parallel = options.parallel_jobs;
  if (parallel == 0) {
    constexpr std::int64_t kNodesInAllTrees = 1 << 26;
    const std::int64_t trees_that_fit = kNodesInAllTrees / (std::int64_t{simulations + 1} * moves);
    // The workers fill one more batch for each device while its streams are busy.
    const std::int64_t batches = streams > 0 ? streams + std::ssize(devices) : threads;
    parallel = std::max<std::int64_t>(threads,
                                      batched ? std::min(trees_that_fit, batches * batch_size) : 0);
  }
  std::vector<std::unique_ptr<Actor>> actors(std::min(parallel, jobs));
  for (auto& actor : actors) actor = std::make_unique<JobActor>(*this, type, make_job());
  context_ = std::make_unique<Context>(std::move(channels), std::move(actors), threads,
                                       std::move(devices));
}

SearchCounts SearchRun::counts() const {
  const std::scoped_lock lock(counts_mutex_);
  return counts_;
}

}  // namespace elf
