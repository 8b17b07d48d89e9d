// The runtime without LibTorch, on a graph written by hand. tests/python compares it with PyTorch.

#include "models/model.h"

#include <sys/stat.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "elf_core/thread_pool.h"
#include "models/compiler/builder.h"
#include "models/model_evaluator.h"
#include "selfplay/self_play.h"
#include "tests/allocations.h"
#include "tests/support.h"

namespace elf {
namespace {

constexpr const char* kGraph = R"({
  "inputs": [{"name": "x", "dtype": "float32", "shape": ["batch", 4, 6, 7]}],
  "operations": [
    {"op": "aten.conv2d.default",
     "arguments": {"input": {"value": "x"}, "weight": {"weight": "filter"}, "stride": [1, 1],
                   "padding": [1, 1], "dilation": [1, 1], "groups": 1},
     "outputs": [{"name": "c", "dtype": "float32", "shape": ["batch", 4, 6, 7]}]},
    {"op": "aten.add.Tensor",
     "arguments": {"self": {"value": "x"}, "other": {"value": "c"}, "alpha": 1},
     "outputs": [{"name": "s", "dtype": "float32", "shape": ["batch", 4, 6, 7]}]},
    {"op": "aten.reshape.default", "arguments": {"self": {"value": "s"}},
     "outputs": [{"name": "f", "dtype": "float32", "shape": ["batch", 168]}]},
    {"op": "aten.linear.default",
     "arguments": {"input": {"value": "f"}, "weight": {"weight": "policy"}},
     "outputs": [{"name": "p", "dtype": "float32", "shape": ["batch", 7]}]},
    {"op": "aten.linear.default",
     "arguments": {"input": {"value": "f"}, "weight": {"weight": "value"}},
     "outputs": [{"name": "v", "dtype": "float32", "shape": ["batch", 1]}]},
    {"op": "aten.tanh.default", "arguments": {"self": {"value": "v"}},
     "outputs": [{"name": "t", "dtype": "float32", "shape": ["batch", 1]}]}],
  "outputs": [{"value": "p"}, {"value": "t"}]})";

Tensor random(const Shape& shape, std::uint64_t seed) {
  Tensor tensor = Tensor::empty(DType::kFloat32, shape);
  Rng rng(seed, tensor.size());
  std::generate_n(tensor.data<float>(), tensor.size(), [&] { return (rng.uniform() - 0.5F) / 4; });
  return tensor;
}

ModelFile random_file(std::uint64_t seed) {
  return {kGraph,
          "",
          "",
          {{"filter", random({4, 4, 3, 3}, seed)},
           {"policy", random({7, 168}, seed)},
           {"value", random({1, 168}, seed)}}};
}

// The sanitizer builds have no LibTorch to check against.
constexpr bool kCheck = false;

std::shared_ptr<Model> compiled(ModelFile file) {
  return std::make_shared<Model>(std::move(file), LoadOptions{.check = kCheck});
}

std::vector<float> policy(const Model& model, const Tensor& x, ThreadPool* pool = nullptr) {
  const Tensor output = model.run(std::vector{x}, pool)[0];
  return {output.data<float>(), output.data<float>() + output.size()};
}

TEST(Model, ComputesWhatItsGraphSays) {
  // The filter doubles each cell, so that with the residual the input is tripled.
  ModelFile file = random_file(0);
  const Tensor filter = file.weights["filter"] = Tensor::zeros(DType::kFloat32, {4, 4, 3, 3});
  for (int channel = 0; channel < 4; ++channel) filter.data<float>()[channel * 45 + 4] = 2;
  const Model model(file, {.check = kCheck});
  EXPECT_EQ(model.report().segments.at(0).steps, 4);

  const Tensor x = random({1, 4, 6, 7}, 1);
  double sum = 0;
  for (int n = 0; n < 168; ++n)
    sum += 3.0 * x.data<float>()[n] * file.weights["value"].data<float>()[n];
  EXPECT_NEAR(model.run(std::vector{x})[1].data<float>()[0], std::tanh(sum), 1e-6);
}

TEST(Model, ARowIsTheSameInEveryBatchAndOnAnyThreads) {
  const Model model(random_file(0), {.check = kCheck});
  const Tensor x = random({100, 4, 6, 7}, 1);
  const std::vector<float> whole = policy(model, x);
  ThreadPool pool(3);
  for (const std::int64_t rows : {0, 1, 2, 8, 9, 10, 19, 64, 100}) {
    const std::vector<float> start(whole.begin(), whole.begin() + 7 * rows);
    EXPECT_EQ(policy(model, x.first_rows(rows)), start);
    EXPECT_EQ(policy(model, x.first_rows(rows), &pool), start);
  }
  EXPECT_ERROR(policy(model, random({2, 4, 7, 6}, 0)),
               "'x' must be float32 [batch, 4, 6, 7], not float32 [2, 4, 7, 6]");
}

TEST(Model, ACallOnTheCallersMemoryAllocatesNothing) {
  for (const auto& sizes : {Shape{}, Shape{16}}) {
    ModelFile file = random_file(0);
    file.settings.batch_sizes = sizes;
    const auto model = compiled(file);
    const Tensor x = random({100, 4, 6, 7}, 1);
    std::vector<float> logits(700);
    const std::array inputs = {Rows::of(x, 100)};
    const std::array outputs = {Rows{logits.data(), DType::kFloat32, 100}, Rows{}};
    const auto allocations_of = [&](const auto& call) {
      const std::int64_t before = allocation_count();
      call();
      return allocation_count() - before;
    };
    const auto in_place = [&] { model->run(inputs, outputs, 100); };
    in_place();
    EXPECT_EQ(allocations_of(in_place), 0);
    EXPECT_GT(allocations_of([&] { EXPECT_EQ(policy(*model, x), logits); }), 0);
  }
}

TEST(Model, NewWeightsEqualAFreshLoad) {
  const ScratchFolder folder;
  random_file(2).write(folder / "model");
  const Tensor x = random({3, 4, 6, 7}, 1);
  const Model old(random_file(1), {.check = kCheck});
  const std::vector<float> fresh = policy(*Model::load(folder / "model", {.check = kCheck}), x);
  EXPECT_EQ(policy(*old.with_weights(random_file(2).weights), x), fresh);
  EXPECT_NE(policy(old, x), fresh);
  EXPECT_ERROR(old.with_weights({{"filter", random({4, 4}, 0)}}), "'filter' must be");
  EXPECT_ERROR(old.with_weights({}), "lack 'filter'");
}

TEST(ModelFile, EveryCutIsRefused) {
  const ScratchFolder folder;
  random_file(0).write(folder / "model");
  const std::string bytes = folder.read("model");
  for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 3) {
    EXPECT_ERROR(Model::load(folder.write("cut", bytes.substr(0, size))), "cut off");
  }
  EXPECT_ERROR(Model::load(folder.write("cut", bytes.substr(0, bytes.size() - 1))), "cut off");
}

TEST(ModelFile, ReplacesOnlyModels) {
  const ScratchFolder folder;
  EXPECT_ERROR(random_file(0).write(folder.write("notes", "my only copy")), "other than a model");
  EXPECT_EQ(folder.read("notes"), "my only copy");
  EXPECT_ERROR(Model::load(folder / "notes"), "not a safetensors file");
  random_file(0).write(folder / "model");
  const std::string first = folder.read("model");
  random_file(1).write(folder / "model");
  EXPECT_NE(folder.read("model"), first);
}

TEST(ModelFile, DoesNotWaitForAPipe) {
  const ScratchFolder folder;
  const std::filesystem::path pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_ERROR(Model::load(pipe), "cannot load model");
  EXPECT_ERROR(random_file(0).write(pipe), "other than a model");
}

TEST(ModelFile, RefusesALaterVersion) {
  const ScratchFolder folder;
  random_file(0).write(folder / "model");
  std::string bytes = folder.read("model");
  bytes.replace(bytes.find(R"("version":"1")"), 13, R"("version":"2")");
  EXPECT_ERROR(Model::load(folder.write("model", bytes)), "format version is 2");
}

TEST(Graph, RefusesWhatIsMalformed) {
  nlohmann::json graph = nlohmann::json::parse(kGraph);
  graph["operations"][0]["arguments"]["input"]["value"] = "t";
  EXPECT_ERROR(Graph::parse(graph.dump()), "used before it is defined");
  EXPECT_ERROR(Graph::parse("{}"), "the graph is invalid");
  EXPECT_ERROR(Graph::parse(std::string(100000, '[')), "nested more than 16 deep");
}

TEST(Compiler, ARefusalAtItsLimitEndsAllWork) {
  Builder builder({});
  builder.charge((1 << 29) - 100);
  EXPECT_ERROR(builder.charge(101), "at its limit");
  EXPECT_ERROR(builder.charge(1), "at its limit");
}

TEST(ModelEvaluator, RefusesAModelOfAnotherGame) {
  ModelFile file = random_file(0);
  const GameType other("connect4:rows=5");
  EXPECT_ERROR(ModelEvaluator(other, compiled(file)), "rows of [4, 6, 7]");
  file.set_game(GameType("connect4"));
  EXPECT_ERROR(ModelEvaluator(other, compiled(file)), "made for connect4, not for connect4:rows=5");
}

TEST(ModelEvaluator, TakesNewWeightsWhileGamesRun) {
  const GameType type("connect4");
  const auto evaluator = std::make_shared<ModelEvaluator>(type, compiled(random_file(0)));
  const auto run =
      start_self_play(type, Agent::network(evaluator), {.simulations = 2},
                      {.threads = 2, .batch_size = 4, .cache_megabytes = 1}, [](auto&&) {});
  for (int seed = 1; run->counts().jobs < 10; ++seed) {
    evaluator->set_model(compiled(random_file(seed)));
    ASSERT_FALSE(run->wait(Seconds(0.001)));
  }
  // Poisoned weights show that the games really use the newest.
  ModelFile poisoned = random_file(0);
  poisoned.weights["value"].data<float>()[0] = NAN;
  evaluator->set_model(compiled(poisoned));
  EXPECT_ERROR(run->wait(), "value is not finite");
}

}  // namespace
}  // namespace elf
