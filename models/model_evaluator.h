#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "models/model.h"
#include "selfplay/agent.h"

namespace elf {

// Serves a model to tree search. The model takes the game's observations, in any dtype, and returns
// move logits and a value: under the keys "policy" and "value", or as its first two outputs.
class ModelEvaluator final : public Evaluator {
 public:
  // Throws if the model was made for another game, or does not fit this one.
  ModelEvaluator(GameType type, std::shared_ptr<const Model> model);

  // Takes effect between batches, while games run.
  void set_model(std::shared_ptr<const Model> model);

  void evaluate(Batch& batch) const override;
  std::uint64_t generation() const override { return generation_; }

 private:
  GameType type_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Model> model_;
  std::atomic<std::uint64_t> generation_ = 0;
};

// `player` is "random", "rollout", "uniform" or the path of a model file.
Agent make_agent(const GameType& type, const std::string& player, const SearchOptions& search);

}  // namespace elf
