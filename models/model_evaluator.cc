#include "models/model_evaluator.h"

#include "elf_core/error.h"
#include "elf_core/text.h"
#include "games/go/go.h"
#include "models/player_names.h"

namespace elf {

ModelEvaluator::ModelEvaluator(GameType type, std::shared_ptr<const Model> model)
    : model_(std::move(type), std::move(model)) {
  require(!model_.state_shape(), "the model is recurrent, and search cannot carry its state");
}

void ModelEvaluator::set_model(std::shared_ptr<const Model> model) {
  model_.set(std::move(model));
  // After the swap, so that no old result is ever cached under the new generation.
  ++generation_;
}

void ModelEvaluator::evaluate(Batch& batch) const {
  model_.run(batch, {batch.replies.data<float>(kPolicy), batch.replies.data<float>(kValue)});
}

Agent make_agent(const GameType& type, const std::string& player, const SearchOptions& search,
                 const Placement& placement) {
  const std::string word = lower_case(player);
  if (word.starts_with("gtp:")) {
    go::require_go(type, "A GTP engine");
    require(!trim(word.substr(4)).empty(), "gtp: must be followed by a command");
    return Agent::engine(player.substr(4));
  }
  if (is_script(type, word)) return Agent::scripted(word);
  if (word == "rollout") return Agent::rollout();
  if (word == "uniform") return Agent::uniform(search);
  const auto model = load_player(type, player, "rollout and uniform", placement);
  return Agent::network(std::make_shared<ModelEvaluator>(type, model), search);
}

}  // namespace elf
