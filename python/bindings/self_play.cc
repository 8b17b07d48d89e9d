#include "selfplay/self_play.h"

#include "elf_core/process_bound.h"
#include "models/model_evaluator.h"
#include "python/bindings/bindings.h"
#include "selfplay/replay_buffer.h"

namespace elf::python {
namespace {

// Games in the background that fill a replay buffer.
class SelfPlay {
 public:
  SelfPlay(const GameType& type, const std::shared_ptr<Model>& model,
           const std::shared_ptr<ReplayBuffer>& replay, const SearchOptions& search,
           const SelfPlayOptions& options, const RunOptions& run)
      : evaluator_(std::make_shared<ModelEvaluator>(type, model)),
        run_(start_self_play(type, Agent::network(evaluator_, search), options, run,
                             [replay](const Episode& episode) { replay->add(episode); })) {}

  void set_model(const std::shared_ptr<Model>& model) { evaluator_->set_model(model); }

  SearchRun& run() { return *run_; }

 private:
  std::shared_ptr<ModelEvaluator> evaluator_;
  ProcessBound<SearchRun> run_;
};

void restore(ReplayBuffer& replay, const py::dict& arrays, const ReplayBuffer::Totals& totals) {
  const Table rows(replay.specs(), static_cast<std::int64_t>(py::len(arrays["value"])));
  for (std::size_t key = 0; key < replay.specs().size(); ++key) {
    const std::string& name = replay.specs()[key].name;
    const Tensor& to = rows.tensors()[key];
    const auto array = arrays[py::str(name)].cast<py::array>();
    const Tensor from = borrow(array);
    require(from.dtype == to.dtype && from.shape == to.shape,
            "the stored positions' '{}' is {}, not {}", name, shape_text(from.shape),
            shape_text(to.shape));
    std::copy_n(from.memory.get(), from.bytes(), to.memory.get());
  }
  replay.restore(rows, totals);
}

void bind_options(py::module_& module) {
  py::class_<SearchOptions>(module, "SearchOptions")
      .def(py::init([](std::string_view root, float exploration, float value_scale) {
             return SearchOptions{
                 .rule = parse_rule(root), .exploration = exploration, .value_scale = value_scale};
           }),
           py::kw_only(), py::arg("root"), py::arg("exploration"), py::arg("value_scale"));

  py::class_<SelfPlayOptions>(module, "SelfPlayOptions")
      .def(py::init([](std::int64_t first_game, std::uint64_t seed, int simulations,
                       int opening_moves, float fast_share, int fast_simulations) {
             return SelfPlayOptions{.first_game = first_game,
                                    .seed = seed,
                                    .simulations = simulations,
                                    .opening_moves = opening_moves,
                                    .fast_share = fast_share,
                                    .fast_simulations = fast_simulations};
           }),
           py::kw_only(), py::arg("first_game"), py::arg("seed"), py::arg("simulations"),
           py::arg("opening_moves"), py::arg("fast_share"), py::arg("fast_simulations"));

  py::class_<RunOptions>(module, "RunOptions")
      .def(py::init([](int threads) { return RunOptions{.threads = threads}; }), py::kw_only(),
           py::arg("threads"));
}

}  // namespace

void bind_self_play(py::module_& module) {
  bind_options(module);

  using Totals = ReplayBuffer::Totals;
  py::class_<Totals>(module, "Totals")
      .def(py::init<std::int64_t, std::int64_t, double>())
      .def_readonly("positions", &Totals::positions)
      .def_readonly("games", &Totals::games)
      .def_readonly("first_player_return", &Totals::first_player_return);

  py::class_<ReplayBuffer, std::shared_ptr<ReplayBuffer>>(module, "ReplayBuffer")
      .def(py::init<GameType, std::int64_t, float>())
      .def("sample", [](const ReplayBuffer& replay, std::int64_t rows, std::int64_t window,
                        std::uint64_t seed) { return to_numpy(replay.sample(rows, window, seed)); })
      .def("newest", [](const ReplayBuffer& replay,
                        std::int64_t rows) { return to_numpy(replay.newest(rows)); })
      .def("restore", restore)
      .def("totals", &ReplayBuffer::totals);

  py::class_<SearchCounts>(module, "SearchCounts")
      .def_readonly("simulations", &SearchCounts::simulations)
      .def_readonly("evaluations", &SearchCounts::evaluations)
      .def_readonly("cache_hits", &SearchCounts::cache_hits);

  py::class_<SelfPlay>(module, "SelfPlay")
      .def(py::init<const GameType&, const std::shared_ptr<Model>&,
                    const std::shared_ptr<ReplayBuffer>&, const SearchOptions&,
                    const SelfPlayOptions&, const RunOptions&>())
      .def("set_model", &SelfPlay::set_model)
      .def("counts", [](SelfPlay& games) { return games.run().counts(); })
      .def(
          "wait",
          [](SelfPlay& games, double seconds) { return games.run().wait(Seconds(seconds)); },
          ReleaseGil())
      .def(
          "stop",
          [](SelfPlay& games) {
            games.run().stop();
            games.run().wait();
          },
          ReleaseGil());
}

}  // namespace elf::python
