#include "models/game_model.h"

#include <algorithm>
#include <array>

#include "collectors/action_distribution.h"
#include "elf_core/error.h"

namespace elf {
namespace {

constexpr std::array<std::string_view, 3> kOutputs = {"policy", "value", "state"};

// Where one of kOutputs stands among the graph's.
std::size_t output_for(const Graph& graph, std::size_t role) {
  const std::size_t index =
      graph.outputs[0].key.empty()
          ? role
          : std::ranges::find(graph.outputs, kOutputs[role], &Graph::End::key) -
                graph.outputs.begin();
  require(index < graph.outputs.size(), "the model has no '{}' output", kOutputs[role]);
  return index;
}

// The observation that an input takes: by its key if it is in a dict, and otherwise by its place.
std::size_t observation_for(const Graph::End& input, const GameType& type) {
  if (input.key.empty()) return input.value;
  const std::vector<TensorSpec>& specs = type.spec().observations;
  const auto found = std::ranges::find(specs, input.key, &TensorSpec::name);
  require(found != specs.end(), "the model takes '{}', which {} does not give", input.key,
          type.name());
  return found - specs.begin();
}

Shape row_shape(const Value& value) {
  require(value.has_rows_first(), "to play, '{}' must have the batch as its first axis",
          value.name);
  return {value.shape.begin() + 1, value.shape.end()};
}

}  // namespace

struct GameModel::Fitted {
  Fitted(const GameType& type, std::shared_ptr<const Model> given) : model(std::move(given)) {
    const std::string& game = model->file().game;
    require(game.empty() || type.shares_models_with(game), "the model was made for {}, not for {}",
            game, type.name());
    const Graph& graph = model->graph();
    const auto& observations = type.spec().observations;
    const bool recurrent = graph.inputs.size() == observations.size() + 1 ||
                           std::ranges::count(graph.outputs, kOutputs[2], &Graph::End::key) > 0;
    const std::size_t taken = graph.inputs.size() - (recurrent ? 1 : 0);
    require(taken >= 1 && taken <= observations.size(),
            "the model takes {} input(s), but {} gives {}", graph.inputs.size(), type.name(),
            observations.size());
    for (std::size_t input = 0; input < taken; ++input) {
      const Shape shape = row_shape(graph.values[input]);
      const Shape& observed =
          observations[keys.emplace_back(observation_for(graph.inputs[input], type))].shape;
      require(shape == observed, "the model takes rows of {}, but {} gives {}", shape_text(shape),
              type.name(), shape_text(observed));
    }
    std::vector<std::int64_t> sizes = {ActionDistribution(type.spec()).size(), 1};
    if (recurrent) {
      keys.push_back(observations.size());
      sizes.push_back(element_count(state.emplace(row_shape(graph.values[taken]))));
    }
    for (std::size_t role = 0; role < sizes.size(); ++role) {
      const Value& output =
          graph.values[graph.outputs[outputs.emplace_back(output_for(graph, role))].value];
      require(output.has_rows_first() && output.dtype == DType::kFloat32 &&
                  output.row_size() == sizes[role],
              "for {}, the model's {} must be {} float32 a row", type.name(), kOutputs[role],
              sizes[role]);
    }
  }

  std::shared_ptr<const Model> model;
  std::vector<std::size_t> keys;     // Of the batch, by input.
  std::vector<std::size_t> outputs;  // By role.
  std::optional<Shape> state;
};

GameModel::GameModel(GameType type, std::shared_ptr<const Model> model)
    : type_(std::move(type)),
      fitted_(std::make_shared<Fitted>(type_, std::move(model))),
      state_shape_(fitted_->state),
      devices_(fitted_->model->placement().devices()) {}

void GameModel::set(std::shared_ptr<const Model> model) {
  auto fitted = std::make_shared<const Fitted>(type_, std::move(model));
  require(fitted->state == state_shape_, "the new model has another state than the old");
  const std::scoped_lock lock(mutex_);
  fitted_.swap(fitted);
}

void GameModel::run(const Batch& batch, const Outputs& outputs) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Fitted> fitted = fitted_;
  lock.unlock();
  thread_local std::vector<Rows> inputs;
  thread_local std::vector<Rows> results;
  inputs.clear();
  for (const std::size_t key : fitted->keys)
    inputs.push_back(Rows::of(batch.inputs.tensors()[key], batch.rows));
  results.assign(fitted->model->graph().outputs.size(), {});
  const std::array targets = {outputs.policy, outputs.value, outputs.state};
  for (std::size_t role = 0; role < fitted->outputs.size(); ++role) {
    results[fitted->outputs[role]] = {targets[role], DType::kFloat32, batch.rows};
  }
  fitted->model->run(inputs, results, batch.rows, nullptr, batch.device);
}

}  // namespace elf
