#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "models/game_model.h"
#include "selfplay/agent.h"

namespace elf {

// Serves a model to tree search.
class ModelEvaluator final : public Evaluator {
 public:
  // Throws if the model was made for another game, or does not fit this one.
  ModelEvaluator(GameType type, std::shared_ptr<const Model> model);

  // Takes effect between batches, while games run.
  void set_model(std::shared_ptr<const Model> model);

  void evaluate(Batch& batch) const override;
  std::vector<Device> devices() const override { return model_.devices(); }
  std::uint64_t generation() const override { return generation_; }

 private:
  GameModel model_;
  std::atomic<std::uint64_t> generation_ = 0;
};

// `player` is "random", "rollout", "uniform", a script of the game, "gtp:COMMAND" or the path of a
// model file.
Agent make_agent(const GameType& type, const std::string& player, const SearchOptions& search,
                 const Placement& placement = {});

}  // namespace elf
