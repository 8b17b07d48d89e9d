#include "collectors/copy_rows.h"
#include "elf_core/error.h"
#include "elf_core/plugin.h"
#include "elf_core/registry.h"
#include "python/bindings/bindings.h"

#include <pybind11/stl/filesystem.h>

namespace elf::python {
namespace {

constexpr const char* kUsersCode = "This was raised by a Python game or plug-in.";

// A Python object that any thread may let go of.
using Shared = std::shared_ptr<py::object>;

Shared share(py::object object) {
  return {new py::object(std::move(object)), [](py::object* held) {
            // The registry outlives the interpreter.
            if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) return;
            const py::gil_scoped_acquire acquire;
            delete held;
          }};
}

// Carries an exception from a worker to the caller. Unlike pybind11's, it can be raised again.
struct PythonError : std::runtime_error {
  explicit PythonError(const py::error_already_set& error)
      : runtime_error(error.what()), exception(share(error.value())) {
    if (error.trace()) PyException_SetTraceback(exception->ptr(), error.trace().ptr());
    if (!error.matches(py::module_::import("elf._native").attr("Error")))
      exception->attr("add_note")(kUsersCode);
  }
  Shared exception;
};

template <class Call>
void in_python(const Call& call) {
  const py::gil_scoped_acquire acquire;
  try {
    call();
  } catch (const py::error_already_set& error) {
    throw PythonError(error);
  }
}

// Games that a Python object steps (see elf/_steppers.py). It reads and writes one table of ours.
class PythonSet final : public GameSet {
 public:
  enum Key : std::uint8_t {
    kChoices,
    kReals,
    kRunning,
    kLegal,
    kReward,
    kTerminated,
    kTruncated,
    kActing,
    kObservations
  };

  PythonSet(const Shared& make_stepper, const GameSpec& spec, int count, int threads)
      : players_(spec.players),
        masked_(spec.masked),
        table_(keys_of(spec), std::int64_t{count} * players_) {
    in_python([&] {
      py::list arrays;
      for (const Tensor& tensor : table_.tensors()) arrays.append(to_numpy(tensor));
      stepper_ = share((*make_stepper)(count, threads, arrays));
    });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): taking the GIL throws only if pybind11 is broken.
  ~PythonSet() override {
    if (Py_IsInitialized() == 0) return;
    const py::gil_scoped_acquire acquire;
    const py::error_scope keep_any_error;
    PyObject* result = PyObject_CallMethod(stepper_->ptr(), "close", nullptr);
    if (result == nullptr) PyErr_WriteUnraisable(stepper_->ptr());
    Py_XDECREF(result);
  }
  PythonSet(const PythonSet&) = delete;
  PythonSet& operator=(const PythonSet&) = delete;

  void reset(std::span<const Start> starts, const Views& views) override {
    start(starts);
    for (const Start& each : starts) copy_views(each.game, views);
  }

  void step(const Actions& actions, const Views& views, std::vector<int>& ended) override {
    copy_in(kChoices, actions.choices);
    copy_in(kReals, actions.reals);
    in_python([&] { stepper_->attr("step")(); });
    for (int game = 0; game < table_.rows() / players_; ++game) {
      if (*flags(kRunning, game) == 0) continue;
      copy_views(game, views);
      if (!is_over(game)) continue;
      *flags(kRunning, game) = 0;
      ended.push_back(game);
    }
  }

  void observe(Row observations) override {
    for (int seat = 0; seat < table_.rows(); ++seat) observe(seat, observations.after(seat));
  }
  void observe(int seat, Row row) const { table_.get_row(seat, row, kObservations); }

 private:
  static std::vector<TensorSpec> keys_of(const GameSpec& spec) {
    std::vector<TensorSpec> keys = {{"choices", DType::kInt32, {spec.choice_count()}},
                                    {"reals", DType::kFloat32, {spec.real_count()}},
                                    {"running", DType::kBool},
                                    {"legal", DType::kBool, {spec.mask_size()}},
                                    {"reward"},
                                    {"terminated", DType::kBool},
                                    {"truncated", DType::kBool},
                                    {"acting", DType::kBool}};
    keys.insert(keys.end(), spec.observations.begin(), spec.observations.end());
    return keys;
  }

  std::uint8_t* flags(Key key, std::int64_t game) const {
    return table_.data<std::uint8_t>(key, game * players_);
  }

  bool is_over(int game) const {
    return (*flags(kTerminated, game) | *flags(kTruncated, game)) != 0;
  }

  void start(std::span<const Start> starts) {
    if (starts.empty()) return;
    in_python([&] {
      const py::dict seeds;
      for (const auto& [game, seed] : starts) seeds[py::int_(game)] = seed;
      stepper_->attr("reset")(seeds);
    });
    for (const auto& [game, seed] : starts) {
      if (is_over(game)) refuse_empty_episode(seed);
      *flags(kRunning, game) = 1;
    }
  }

  void copy_in(Key key, const void* from) {
    const Tensor& to = table_.tensors()[key];
    std::copy_n(static_cast<const std::byte*>(from), to.bytes(), to.memory.get());
  }

  void copy_views(std::int64_t game, const Views& views) const {
    const auto copy = [&](Key key, void* to) {
      const RowsFrom seats(game * players_);
      const Row::Column from = table_.column(key);
      copy_rows(from, seats, {static_cast<std::byte*>(to), from.row_bytes}, seats, players_);
    };
    if (masked_) copy(kLegal, views.legal);
    copy(kReward, views.rewards);
    copy(kTerminated, views.terminated);
    copy(kTruncated, views.truncated);
    copy(kActing, views.acting);
    for (int player = 0; player < players_; ++player) {
      const auto seat = static_cast<int>(game * players_ + player);
      observe(seat, views.observations.after(seat));
    }
  }

  int players_;
  bool masked_;
  Table table_;
  Shared stepper_;
};

// A set of one, for the interfaces that run a game at a time.
class PythonGame final : public Game {
 public:
  PythonGame(Shared make_stepper, GameSpec spec)
      : make_stepper_(std::move(make_stepper)),
        spec_(std::move(spec)),
        joint_(spec_),
        observations_(spec_.observations, spec_.players),
        legal_(static_cast<std::size_t>(spec_.players) * spec_.mask_size(), 1) {}

  GameSpec spec() const override { return spec_; }

  void reset(std::uint64_t seed) override {
    if (!set_) set_ = std::make_unique<PythonSet>(make_stepper_, spec_, 1, 1);
    const GameSet::Start start{0, seed};
    set_->reset({&start, 1}, views());
  }

  Status status() const override {
    if (std::ranges::count(truncated_, 1) > 0) return Status::kTruncated;
    return terminated_[0] != 0 ? Status::kTerminated : Status::kRunning;
  }

  PlayerSet acting() const override {
    PlayerSet players = 0;
    for (int player = 0; player < spec_.players; ++player)
      players |= PlayerSet{acting_[player]} << player;
    return players;
  }

  void observe(int player, Row row) const override { observations_.get_row(player, row); }
  void write_mask(int player, std::span<std::uint8_t> mask) const override {
    std::copy_n(legal_.data() + player * mask.size(), mask.size(), mask.begin());
  }

  void step(std::span<const Action> actions, std::span<float> rewards) override {
    for (int player = 0; player < spec_.players; ++player) joint_.set(player, actions[player]);
    std::vector<int> ended;
    set_->step({joint_.of(0).choices.data(), joint_.of(0).reals.data()}, views(), ended);
    std::copy_n(rewards_.begin(), rewards.size(), rewards.begin());
  }

 private:
  GameSet::Views views() {
    return {observations_.row(0), legal_.data(),     rewards_.data(),
            terminated_.data(),   truncated_.data(), acting_.data()};
  }

  Shared make_stepper_;
  GameSpec spec_;
  JointAction joint_;
  Table observations_;
  std::vector<std::uint8_t> legal_;
  std::array<float, kMaxPlayers> rewards_{};
  std::array<std::uint8_t, kMaxPlayers> terminated_{};
  std::array<std::uint8_t, kMaxPlayers> truncated_{};
  std::array<std::uint8_t, kMaxPlayers> acting_{};
  std::unique_ptr<GameSet> set_;
};

GameEntry python_entry(std::string name, std::string summary, int players, int max_steps,
                       std::vector<TensorSpec> observations, std::vector<ActionSpec> actions,
                       bool masked, py::object make_stepper) {
  const GameSpec spec{.players = players,
                      .max_steps = max_steps,
                      .observations = std::move(observations),
                      .actions = std::move(actions),
                      .masked = masked};
  check_spec(spec);
  const Shared make = share(std::move(make_stepper));
  return {std::move(name),
          std::move(summary),
          [=](Options&) { return std::make_unique<PythonGame>(make, spec); },
          [=](const Options&, const GameSpec&, int count, int threads) {
            return std::make_unique<PythonSet>(make, spec, count, threads);
          },
          masked,
          true};
}

}  // namespace

void bind_python_games(py::module_& module) {
  py::register_exception_translator(
      [](std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
        try {
          if (thrown) std::rethrow_exception(thrown);
        } catch (const PythonError& error) {
          py::set_error(py::type::handle_of(*error.exception), *error.exception);
        }
      });
  py::class_<GameEntry>(module, "GameEntry")
      .def(py::init(&python_entry))
      .def("register", [](const GameEntry& entry) { register_games({entry}); })
      .def("game", [](const GameEntry& entry) { return GameType(entry, Options()); });
  module.def("load_plugin", load_plugin);
  module.attr("USERS_CODE") = kUsersCode;
  module.attr("RESERVED_NAMES") = kReservedNames;
}

}  // namespace elf::python
