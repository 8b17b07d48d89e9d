#pragma once

#include <memory>

#include "collectors/action_distribution.h"
#include "collectors/game_context.h"
#include "models/game_model.h"

namespace elf {

// Answers a channel from a model, as its server. It replies with the action, its
// `log_prob`, the `value` and, if the model is recurrent, `next_state`.
class Policy {
 public:
  // A greedy policy takes the likeliest action, and any other draws one with the frame's noise.
  Policy(const GameType& type, std::shared_ptr<const Model> model, bool greedy);

  // Takes effect between batches, while games run.
  void set_model(std::shared_ptr<const Model> model) { model_.set(std::move(model)); }

  // Sets the channel's keys and its server, which shares the ownership of the policy.
  static void attach(const std::shared_ptr<const Policy>& policy, GameChannel& channel);

 private:
  void serve(const Batch& batch) const;

  GameModel model_;
  ActionDistribution distribution_;
  bool greedy_;
};

}  // namespace elf
