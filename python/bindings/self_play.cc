#include "selfplay/self_play.h"

#include <pybind11/stl/filesystem.h>

#include "elf_core/process_bound.h"
#include "models/model_evaluator.h"
#include "python/bindings/bindings.h"
#include "selfplay/match.h"
#include "selfplay/outbox.h"
#include "selfplay/replay_buffer.h"
#include "selfplay/sgf_stream.h"

namespace elf::python {
namespace {

// Games in the background that fill an outbox.
class SelfPlay {
 public:
  SelfPlay(const GameType& type, const std::shared_ptr<Model>& model,
           std::shared_ptr<Outbox> outbox, const SearchOptions& search,
           const SelfPlayOptions& options, const RunOptions& run)
      : evaluator_(std::make_shared<ModelEvaluator>(type, model)),
        outbox_(std::move(outbox)),
        run_(start_self_play(type, Agent::network(evaluator_, search), options, run,
                             [to = outbox_](const Episode& episode) { to->add(episode); })) {}
  ~SelfPlay() {
    if (!run_.forked()) outbox_->close();
  }
  SelfPlay(const SelfPlay&) = delete;
  SelfPlay& operator=(const SelfPlay&) = delete;

  void set_model(const std::shared_ptr<Model>& model) { evaluator_->set_model(model); }

  SearchRun& run() { return *run_; }

 private:
  std::shared_ptr<ModelEvaluator> evaluator_;
  std::shared_ptr<Outbox> outbox_;  // The run cannot stop until this is closed.
  ProcessBound<SearchRun> run_;
};

// Two models at play in the background.
class ModelMatch {
 public:
  ModelMatch(const GameType& type, const std::shared_ptr<Model>& first,
             const std::shared_ptr<Model>& second, const SearchOptions& search,
             const MatchOptions& options, const RunOptions& run)
      : match_(std::make_unique<Match>(
            type, Agent::network(std::make_shared<ModelEvaluator>(type, first), search),
            Agent::network(std::make_shared<ModelEvaluator>(type, second), search), options, run)) {
  }

  SearchRun& run() { return match_->run(); }
  MatchResult result() { return match_->result(); }

 private:
  ProcessBound<Match> match_;
};

// What both kinds of run offer.
template <class Run>
py::class_<Run> bind_run(py::module_& module, const char* name) {
  const auto wait = [](Run& games, double seconds) { return games.run().wait(Seconds(seconds)); };
  const auto stop = [](Run& games) {
    games.run().stop();
    games.run().wait();
  };
  return py::class_<Run>(module, name)
      .def("wait", wait, ReleaseGil())
      .def("stop", stop, ReleaseGil());
}

py::tuple take_parcel(Outbox& outbox, double seconds) {
  const Outbox::Parcel parcel = [&] {
    const py::gil_scoped_release release;
    return outbox.take(Seconds(seconds));
  }();
  return py::make_tuple(to_numpy(parcel.positions), parcel.seeds, parcel.first_player_return);
}

void add_positions(ReplayBuffer& replay, const py::dict& arrays, const ReplayBuffer::Totals& more) {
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
  replay.add(rows, more);
}

void bind_options(py::module_& module) {
  py::class_<SearchOptions>(module, "SearchOptions")
      .def(py::init([](std::string_view root, float exploration, int considered_moves,
                       float value_scale) {
             return SearchOptions{.rule = parse_rule(root),
                                  .exploration = exploration,
                                  .considered_moves = considered_moves,
                                  .value_scale = value_scale};
           }),
           py::kw_only(), py::arg("root"), py::arg("exploration"), py::arg("considered_moves"),
           py::arg("value_scale"));

  py::class_<SelfPlayOptions>(module, "SelfPlayOptions")
      .def(py::init([](std::uint64_t seed, int simulations, int opening_moves, float fast_share,
                       int fast_simulations, std::shared_ptr<Resignation> resignation) {
             return SelfPlayOptions{.seed = seed,
                                    .simulations = simulations,
                                    .opening_moves = opening_moves,
                                    .fast_share = fast_share,
                                    .fast_simulations = fast_simulations,
                                    .resignation = std::move(resignation)};
           }),
           py::kw_only(), py::arg("seed"), py::arg("simulations"), py::arg("opening_moves"),
           py::arg("fast_share"), py::arg("fast_simulations"), py::arg("resignation"));

  py::class_<MatchOptions>(module, "MatchOptions")
      .def(py::init<int, int, int, std::uint64_t>(), py::kw_only(), py::arg("games"),
           py::arg("simulations"), py::arg("opening_moves"), py::arg("seed"));

  py::class_<RunOptions>(module, "RunOptions")
      .def(py::init([](int threads) { return RunOptions{.threads = threads}; }), py::kw_only(),
           py::arg("threads"));
}

}  // namespace

void bind_self_play(py::module_& module) {
  py::class_<Resignation, std::shared_ptr<Resignation>>(module, "Resignation")
      .def(py::init<float, float>())
      .def_property_readonly("threshold", &Resignation::threshold);
  bind_options(module);

  using Totals = ReplayBuffer::Totals;
  py::class_<Totals>(module, "Totals")
      .def(py::init<std::int64_t, std::int64_t, double>())
      .def_readonly("positions", &Totals::positions)
      .def_readonly("games", &Totals::games)
      .def_readonly("first_player_return", &Totals::first_player_return);

  py::class_<ReplayBuffer>(module, "ReplayBuffer")
      .def(py::init<GameType, std::int64_t>())
      .def(
          "sample",
          [](const ReplayBuffer& replay, std::int64_t rows, std::int64_t window, std::uint64_t seed,
             std::int64_t skipped) { return to_numpy(replay.sample(rows, window, seed, skipped)); })
      .def("newest", [](const ReplayBuffer& replay,
                        std::int64_t rows) { return to_numpy(replay.newest(rows)); })
      .def("add", add_positions)
      .def("totals", &ReplayBuffer::totals);

  py::class_<Outbox, std::shared_ptr<Outbox>>(module, "Outbox")
      .def(py::init<GameType, float, std::int64_t>())
      .def("take", take_parcel)
      .def("close", &Outbox::close);

  py::class_<SgfStream>(module, "SgfStream")
      .def(py::init<const GameType&, const std::filesystem::path&, std::uint64_t>())
      .def("skip", &SgfStream::skip)
      .def("feed",
           [](SgfStream& stream, ReplayBuffer& replay) { return py::bytes(stream.feed(replay)); })
      .def_property_readonly("files", &SgfStream::files)
      .def_property_readonly("files_read", &SgfStream::files_read);

  bind_run<SelfPlay>(module, "SelfPlay")
      .def(py::init<const GameType&, const std::shared_ptr<Model>&, std::shared_ptr<Outbox>,
                    const SearchOptions&, const SelfPlayOptions&, const RunOptions&>())
      .def("set_model", &SelfPlay::set_model)
      .def_property_readonly("evaluations",
                             [](SelfPlay& games) { return games.run().counts().evaluations; });

  bind_run<ModelMatch>(module, "Match")
      .def(py::init<const GameType&, const std::shared_ptr<Model>&, const std::shared_ptr<Model>&,
                    const SearchOptions&, const MatchOptions&, const RunOptions&>())
      .def_property_readonly("score", [](ModelMatch& match) { return match.result().score(); })
      .def_property_readonly("elo", [](ModelMatch& match) { return match.result().elo(); });
}

}  // namespace elf::python
