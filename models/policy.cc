#include "models/policy.h"

#include "kernels/floats.h"

namespace elf {

Policy::Policy(const GameType& type, std::shared_ptr<const Model> model, bool greedy)
    : model_(type, std::move(model)), distribution_(type.spec()), greedy_(greedy) {}

void Policy::attach(const std::shared_ptr<const Policy>& policy, GameChannel& channel) {
  require(channel.inputs.empty() && channel.replies.empty() && channel.history == 1,
          "channel '{}': its model sets its inputs and replies, and takes no history",
          channel.name);
  const GameSpec& spec = policy->model_.type().spec();
  const std::optional<Shape>& state = policy->model_.state_shape();
  for (const TensorSpec& observation : spec.observations)
    channel.inputs.push_back(observation.name);
  if (state) channel.inputs.emplace_back("state");
  channel.inputs.insert(channel.inputs.end(), {"legal", "noise"});

  channel.replies = {{"log_prob"}, {"value"}};
  if (state) channel.replies.push_back({"next_state", DType::kFloat32, *state});
  if (spec.choice_count() > 0) channel.replies.push_back({"action"});
  if (spec.real_count() > 0) channel.replies.push_back({"real_action"});
  channel.server = [policy](const Batch& batch) { policy->serve(batch); };
}

void Policy::serve(const Batch& batch) const {
  const Table& replies = batch.replies;
  thread_local Floats memory;
  float* const policy = memory.reserve(std::int64_t{batch.rows} * distribution_.size());
  std::size_t key = 2;
  model_.run(batch, {policy, replies.data<float>(1),
                     model_.state_shape() ? replies.data<float>(key++) : nullptr});

  const ActionSpace& space = distribution_.space();
  const std::size_t choice_count = space.choices().size();
  const std::size_t real_count = space.reals().size();
  auto* choices = choice_count > 0 ? replies.data<std::int32_t>(key++) : nullptr;
  auto* reals = real_count > 0 ? replies.data<float>(key) : nullptr;
  auto* log_probs = replies.data<float>(0);
  const std::size_t inputs = batch.inputs.specs().size();
  const auto* legal = batch.inputs.data<const std::uint8_t>(inputs - 2);
  const auto* noise = batch.inputs.data<const std::uint64_t>(inputs - 1);
  const bool masked = model_.type().spec().masked;
  for (std::int64_t row = 0; row < batch.rows; ++row) {
    Rng rng(noise[row]);
    log_probs[row] = distribution_.sample(
        policy + row * distribution_.size(), space.mask_at(masked ? legal : nullptr, row),
        greedy_ ? nullptr : &rng,
        {{choices + row * choice_count, choice_count}, {reals + row * real_count, real_count}});
  }
}

}  // namespace elf
