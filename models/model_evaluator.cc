#include "models/model_evaluator.h"

#include <algorithm>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

// The index of the output that fills a reply key.
std::size_t output_for(const Graph& graph, int key) {
  const std::string_view name = key == Evaluator::kPolicy ? "policy" : "value";
  const std::size_t index =
      graph.returns == "dict"
          ? std::ranges::find(graph.outputs, name, &Graph::Output::name) - graph.outputs.begin()
          : key;
  require(index < graph.outputs.size(), "the model has no '{}' output", name);
  return index;
}

void check_fit(const GameType& type, const Model& model) {
  const std::string& game = model.file().game;
  require(game.empty() || game == type.name(), "the model was made for {}, not for {}", game,
          type.name());
  const Graph& graph = model.graph();
  const auto& observations = type.spec().observations;
  require(graph.inputs == std::ssize(observations), "the model takes {} input(s), but {} gives {}",
          graph.inputs, type.name(), observations.size());
  for (int input = 0; input < graph.inputs; ++input) {
    const Shape shape = graph.values[input].row_shape();
    require(shape == observations[input].shape, "the model takes rows of {}, but {} gives {}",
            shape_text(shape), type.name(), shape_text(observations[input].shape));
  }
  for (const int key : {Evaluator::kPolicy, Evaluator::kValue}) {
    const Graph::Value& output = graph.values[graph.outputs[output_for(graph, key)].value];
    const int wanted = key == Evaluator::kPolicy ? type.spec().mask_size() : 1;
    require(output.is_batched() && output.dtype == DType::kFloat32 &&
                element_count(output.row_shape()) == wanted,
            "for {}, the model's {} must be {} float32 a row", type.name(),
            key == Evaluator::kPolicy ? "policy" : "value", wanted);
  }
}

}  // namespace

ModelEvaluator::ModelEvaluator(GameType type, std::shared_ptr<const Model> model)
    : type_(std::move(type)) {
  set_model(std::move(model));
}

void ModelEvaluator::set_model(std::shared_ptr<const Model> model) {
  check_fit(type_, *model);
  const std::scoped_lock lock(mutex_);
  model_.swap(model);
  // After the swap, so that no old result is ever cached under the new generation.
  ++generation_;
}

void ModelEvaluator::evaluate(Batch& batch) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Model> model = model_;
  lock.unlock();
  const Graph& graph = model->graph();
  std::vector<Tensor> inputs;
  for (const Tensor& observation : batch.inputs.tensors()) {
    const DType dtype = graph.values[inputs.size()].dtype.value_or(observation.dtype);
    const Tensor rows = observation.first_rows(batch.rows);
    inputs.push_back(dtype == rows.dtype ? rows : rows.converted(dtype));
  }
  const std::vector<Tensor> outputs = model->run(inputs);
  for (const int key : {kPolicy, kValue}) {
    const Tensor& output = outputs[output_for(graph, key)];
    std::copy_n(output.data<float>(), output.size(), batch.replies.tensors()[key].data<float>());
  }
}

Agent make_agent(const GameType& type, const std::string& player, const SearchOptions& search) {
  const std::string word = lower_case(player);
  if (word == "random") return Agent::random();
  if (word == "rollout") return Agent::rollout();
  if (word == "uniform") return Agent::uniform(search);
  require(std::filesystem::exists(player),
          "'{}' is no model file, nor one of random, rollout and uniform", player);
  const std::shared_ptr<const Model> model = Model::load(player);
  try {
    return Agent::network(std::make_shared<ModelEvaluator>(type, model), search);
  } catch (const Error& error) {
    fail("{}: {}", player, error.what());
  }
}

}  // namespace elf
