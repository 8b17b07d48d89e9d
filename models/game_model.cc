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
      graph.returns == "dict"
          ? std::ranges::find(graph.outputs, kOutputs[role], &Graph::Output::name) -
                graph.outputs.begin()
          : role;
  require(index < graph.outputs.size(), "the model has no '{}' output", kOutputs[role]);
  return index;
}

// Returns the shape of its state.
std::optional<Shape> check_fit(const GameType& type, const Model& model) {
  const std::string& game = model.file().game;
  require(game.empty() || game == type.name(), "the model was made for {}, not for {}", game,
          type.name());
  const Graph& graph = model.graph();
  const auto& observations = type.spec().observations;
  const bool recurrent = graph.inputs == std::ssize(observations) + 1;
  require(recurrent || graph.inputs == std::ssize(observations),
          "the model takes {} input(s), but {} gives {}", graph.inputs, type.name(),
          observations.size());
  for (std::size_t input = 0; input < observations.size(); ++input) {
    const Shape shape = graph.values[input].row_shape();
    require(shape == observations[input].shape, "the model takes rows of {}, but {} gives {}",
            shape_text(shape), type.name(), shape_text(observations[input].shape));
  }
  std::vector<std::int64_t> sizes = {ActionDistribution(type.spec()).size(), 1};
  std::optional<Shape> state;
  if (recurrent) {
    sizes.push_back(element_count(state.emplace(graph.values[graph.inputs - 1].row_shape())));
  }
  for (std::size_t role = 0; role < sizes.size(); ++role) {
    const Graph::Value& output = graph.values[graph.outputs[output_for(graph, role)].value];
    require(output.is_batched() && output.dtype == DType::kFloat32 &&
                element_count(output.row_shape()) == sizes[role],
            "for {}, the model's {} must be {} float32 a row", type.name(), kOutputs[role],
            sizes[role]);
  }
  return state;
}

}  // namespace

GameModel::GameModel(GameType type, std::shared_ptr<const Model> model)
    : type_(std::move(type)), state_shape_(check_fit(type_, *model)), model_(std::move(model)) {}

void GameModel::set(std::shared_ptr<const Model> model) {
  require(check_fit(type_, *model) == state_shape_, "the new model has another state than the old");
  const std::scoped_lock lock(mutex_);
  model_.swap(model);
}

GameModel::Outputs GameModel::run(const Batch& batch) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Model> model = model_;
  lock.unlock();
  const Graph& graph = model->graph();
  std::vector<Tensor> inputs;
  for (int input = 0; input < graph.inputs; ++input) {
    const Tensor rows = batch.inputs.tensors()[input].first_rows(batch.rows);
    const DType dtype = graph.values[input].dtype.value_or(rows.dtype);
    inputs.push_back(dtype == rows.dtype ? rows : rows.converted(dtype));
  }
  const std::vector<Tensor> outputs = model->run(inputs);
  return {outputs[output_for(graph, 0)], outputs[output_for(graph, 1)],
          state_shape_ ? outputs[output_for(graph, 2)] : Tensor{}};
}

}  // namespace elf
