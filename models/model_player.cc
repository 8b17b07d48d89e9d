#include "models/model_player.h"

#include <cmath>

#include "collectors/action_distribution.h"
#include "elf_core/error.h"
#include "elf_core/text.h"
#include "models/game_model.h"
#include "models/player_names.h"
#include "selfplay/lookahead.h"

namespace elf {
namespace {

std::vector<TensorSpec> inputs_of(const GameModel& model) {
  std::vector<TensorSpec> inputs = model.type().spec().observations;
  inputs.push_back({"state", DType::kFloat32, model.state_shape().value_or(Shape{})});
  return inputs;
}

class ModelPlayer final : public Player {
 public:
  ModelPlayer(std::shared_ptr<const GameModel> model, bool greedy)
      : model_(std::move(model)),
        greedy_(greedy),
        distribution_(model_->type().spec()),
        batch_{.inputs = Table(inputs_of(*model_), 1), .replies = Table({}, 1), .rows = 1},
        state_(batch_.inputs.row(0).get<float>(batch_.inputs.specs().size() - 1)),
        next_state_(state_.size()),
        policy_(distribution_.size()),
        legal_(distribution_.space().mask_size()) {}

  void start_episode() override { std::ranges::fill(state_, 0); }

  void decide(const Game& game, int player, Rng& rng, Decision decision) override {
    witness(game, player);
    game.write_mask(player, legal_);
    const float log_prob =
        distribution_.sample(policy_.data(), legal_.data(), greedy_ ? nullptr : &rng, decision);
    require(std::isfinite(log_prob), "the model's policy is not finite");
  }

  void witness(const Game& game, int player) override {
    game.observe(player, batch_.inputs.row(0));
    model_->run(batch_, {policy_.data(), &value_, next_state_.data()});
    std::ranges::copy(next_state_, state_.begin());
  }

  Thought thought() const override {
    Thought thought{.value = value_};
    if (!model_->type().spec().has_single_choice()) return thought;
    for (std::int32_t choice = 0; choice < std::ssize(legal_); ++choice) {
      if (legal_[choice] == 0) continue;
      const float log_prob = distribution_.log_prob(policy_.data(), legal_.data(), {{&choice, 1}});
      thought.options.push_back({.choice = choice, .policy = std::exp(log_prob)});
    }
    return thought;
  }

 private:
  std::shared_ptr<const GameModel> model_;
  bool greedy_;
  ActionDistribution distribution_;
  Batch batch_;
  std::span<float> state_;
  std::vector<float> next_state_;
  std::vector<float> policy_;
  float value_ = 0;
  std::vector<std::uint8_t> legal_;
};

}  // namespace

PlayerFactory make_player(const GameType& type, const std::string& name, int simulations,
                          bool greedy, const Placement& placement) {
  const GameSpec& spec = type.spec();
  const std::string word = lower_case(name);
  if (is_script(type, word)) return [=] { return std::make_unique<ScriptPlayer>(type, word); };
  if (word == "rollout") return [=] { return std::make_unique<Lookahead>(type, simulations); };
  if (constexpr std::string_view kRepeat = "repeat:"; word.starts_with(kRepeat)) {
    require(spec.has_single_choice() && !spec.masked,
            "repeat: needs a game with one choice and no masks, unlike {}", type.name());
    int choice = -1;
    require(parse_number(word.substr(kRepeat.size()), choice) && choice >= 0 &&
                choice < spec.mask_size(),
            "repeat: takes a choice from 0 to {}", spec.mask_size() - 1);
    return [=] { return std::make_unique<RepeatingPlayer>(choice); };
  }
  const auto model = std::make_shared<const GameModel>(
      type, load_player(type, name, "rollout and repeat:CHOICE", placement));
  return [=] { return std::make_unique<ModelPlayer>(model, greedy); };
}

}  // namespace elf
