#include <mutex>

#include "collectors/vector_env.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

// Python's form of some actions, in the flat form that games take.
class ActionReader {
 public:
  // Without `rows`, the arrays have no batch axis.
  ActionReader(const GameSpec& spec, std::optional<std::int64_t> rows)
      : parts_(spec.actions), rows_(rows.value_or(1)) {
    choices_.resize(rows_ * spec.choice_count());
    reals_.resize(rows_ * spec.real_count());
  }

  // An array for a game with one action part, and otherwise a mapping by the parts' names.
  Actions read(const py::handle& action) {
    std::int64_t choice = 0;
    std::int64_t real = 0;
    for (const ActionSpec& part : parts_) {
      try {
        const py::object numbers = part_of(action, part);
        if (part.choices > 0) {
          read_part(numbers, DType::kInt32, part.count, choices_, choice);
        } else {
          read_part(numbers, DType::kFloat32, part.count, reals_, real);
        }
      } catch (const Error& error) {
        fail("the action '{}': {}", part.name, error.what());
      }
    }
    return {choices_.data(), reals_.data()};
  }

  Decision first() { return {choices_, reals_}; }

 private:
  py::object part_of(const py::handle& action, const ActionSpec& part) const {
    if (parts_.size() == 1) return action.cast<py::object>();
    require(py::isinstance<py::dict>(action) && action.contains(part.name),
            "it is missing; the action is a dict of its parts");
    return action[py::str(part.name)];
  }

  template <class T>
  void read_part(const py::object& numbers, DType dtype, std::int64_t count, std::vector<T>& all,
                 std::int64_t& offset) {
    const std::array shape = {rows_, count};
    const std::span wanted = std::span(shape).first(count == 1 ? 1 : 2);
    const std::int64_t width = std::ssize(all) / rows_;
    if (count == width) {
      copy_numbers(numbers, dtype, wanted, all.data());
    } else {
      std::vector<T> dense(rows_ * count);
      copy_numbers(numbers, dtype, wanted, dense.data());
      for (std::int64_t row = 0; row < rows_; ++row) {
        std::copy_n(&dense[row * count], count, &all[row * width + offset]);
      }
    }
    offset += count;
  }

  std::vector<ActionSpec> parts_;
  std::int64_t rows_;
  std::vector<std::int32_t> choices_;
  std::vector<float> reals_;
};

// One game, for the interfaces that run one at a time.
class State {
 public:
  explicit State(const GameType& type)
      : spec_(type.spec()),
        space_(spec_),
        game_(type.create()),
        reader_(spec_, std::nullopt),
        joint_(spec_),
        observations_(spec_.observations, std::nullopt),
        legal_(space_.mask_size()) {}

  Game& game() { return *game_; }

  bool acts(int player) const {
    require_range("the player", player, 0, spec_.players - 1);
    return game_->status() == Status::kRunning && contains(game_->acting(), player);
  }

  py::object observe(int player) {
    require_range("the player", player, 0, spec_.players - 1);
    game_->observe(player, observations_.renew());
    return observations_.result();
  }

  py::array mask(int player) {
    std::ranges::fill(legal_, 0);
    if (acts(player)) game_->write_mask(player, legal_);
    return {py::dtype::of<std::int8_t>(), std::ssize(legal_), legal_.data()};
  }

  void decide(int player, const py::handle& action) {
    require(acts(player), "the episode is over, or it is not the turn of player {}", player);
    const Actions given = reader_.read(action);
    game_->write_mask(player, legal_);
    const auto fault = space_.find_fault(space_.action_at(given, 0), legal_.data());
    if (fault) fail("the action of player {}: {}", player, fault->text);
    const Decision decision = reader_.first();
    space_.clip(decision.reals.data(), 1);
    joint_.set(player, {decision.choices, decision.reals});
    decided_ |= PlayerSet{1} << player;
  }

  std::vector<int> undecided() const {
    std::vector<int> players;
    for (int player = 0; player < spec_.players; ++player) {
      if (acts(player) && !contains(decided_, player)) players.push_back(player);
    }
    return players;
  }

  void withdraw() { decided_ = 0; }

  std::vector<float> step() {
    require(game_->status() == Status::kRunning, "the episode is over");
    if (const auto missing = undecided(); !missing.empty()) {
      fail("player {} has given no action", missing[0]);
    }
    std::vector<float> rewards(spec_.players);
    game_->step(joint_.all(), rewards);
    decided_ = 0;
    return rewards;
  }

  void reset(std::optional<std::uint64_t> seed) {
    seed_ = seed.value_or(next_seed(seed_));
    game_->reset(seed_);
    decided_ = 0;
  }

 private:
  GameSpec spec_;
  ActionSpace space_;
  std::unique_ptr<Game> game_;
  ActionReader reader_;
  JointAction joint_;
  FreshArrays observations_;
  std::vector<std::uint8_t> legal_;
  PlayerSet decided_ = 0;
  std::uint64_t seed_ = 0;
};

// The frame, the background, the seconds of a step and the figures, or None.
py::object picture_of(State& state) {
  const Picture picture = state.game().picture(kAllSeeing);
  if (picture.empty()) return py::none();
  const auto numbers = [](const Picture::Area& area) {
    return py::make_tuple(area.x, area.y, area.width, area.height);
  };
  py::list figures;
  for (const auto& [form, area, color, radius, thickness, text] : picture.figures) {
    figures.append(
        py::make_tuple(static_cast<int>(form), numbers(area), color, radius, thickness, text));
  }
  const double seconds = state.game().ticks() ? Picture().seconds : picture.seconds;
  return py::make_tuple(numbers(picture.frame), picture.background, seconds, figures);
}

// The games write straight into the arrays that a call returns.
class Vector {
 public:
  using Seeds = std::variant<std::uint64_t, std::vector<std::optional<std::uint64_t>>>;

  Vector(const GameType& type, int games, AutoReset mode, int threads, std::uint64_t seed)
      : env_(type, games, mode, threads, seed),
        reader_(type.spec(), games),
        observations_(type.spec().observations, games),
        final_observation_(type.spec().observations, std::nullopt),
        outcomes_({{"reward"}, {"terminated", DType::kBool}, {"truncated", DType::kBool}}, games) {}

  // An int seeds a stream for each game, and a list gives some of them their episodes' seeds.
  py::object reset(const Seeds& seeds, const std::optional<std::vector<std::uint8_t>>& chosen) {
    const auto lock = claim();
    const auto* list = std::get_if<1>(&seeds);
    require(list == nullptr || list->empty() || std::ssize(*list) == env_.size(),
            "there must be a seed for each of the {} games", env_.size());
    require(!chosen || std::ssize(*chosen) == env_.size(), "reset_mask must be {} bools",
            env_.size());
    for (int game = 0; game < (list != nullptr ? std::ssize(*list) : env_.size()); ++game) {
      const auto seed = list != nullptr ? (*list)[game] : first_seed(std::get<0>(seeds), game);
      if (seed && (!chosen || (*chosen)[game] != 0)) env_.seed(game, *seed);
    }
    const Row row = observations_.renew();
    {
      const py::gil_scoped_release release;
      env_.reset(row, chosen ? chosen->data() : nullptr);
    }
    return observations_.result();
  }

  py::tuple step(const py::handle& given) {
    const auto lock = claim();
    const Actions actions = reader_.read(given);
    const Row outcome = outcomes_.renew();
    const VectorEnv::Results results{observations_.renew(), outcome.get<float>(0).data(),
                                     outcome.get<std::uint8_t>(1).data(),
                                     outcome.get<std::uint8_t>(2).data()};
    {
      const py::gil_scoped_release release;
      env_.step(actions, results);
    }
    return py::make_tuple(observations_.result(), outcomes_[0], outcomes_[1], outcomes_[2],
                          py::dict());
  }

  py::array masks() {
    const auto lock = claim();
    return {
        py::dtype::of<std::int8_t>(), {env_.size(), env_.space().mask_size()}, env_.legal().data()};
  }

  py::list final_observations(const std::vector<int>& games) {
    const auto lock = claim();
    py::list list;
    for (const int game : games) {
      require_range("a game", game, 0, static_cast<int>(env_.final_observations().rows()) - 1);
      env_.final_observations().get_row(game, final_observation_.renew());
      list.append(final_observation_.result());
    }
    return list;
  }

 private:
  std::unique_lock<std::mutex> claim() {
    std::unique_lock lock(mutex_, std::try_to_lock);
    require(lock.owns_lock(), "another thread is using this environment");
    return lock;
  }

  std::mutex mutex_;
  VectorEnv env_;
  ActionReader reader_;
  FreshArrays observations_;
  FreshArrays final_observation_;
  FreshArrays outcomes_;
};

}  // namespace

void bind_envs(py::module_& module) {
  const auto has_status = [](Status status) {
    return [status](State& state) { return state.game().status() == status; };
  };
  py::class_<State>(module, "State")
      .def(py::init<const GameType&>())
      .def("reset", &State::reset)
      .def("observe", &State::observe)
      .def("mask", &State::mask)
      .def("undecided", &State::undecided)
      .def("decide", &State::decide)
      .def("withdraw", &State::withdraw)
      .def("step", &State::step)
      .def("terminated", has_status(Status::kTerminated))
      .def("truncated", has_status(Status::kTruncated))
      .def("picture", picture_of)
      .def("text", [](State& state) { return state.game().text(); });

  py::class_<Vector>(module, "Vector")
      .def(py::init([](const GameType& type, int games, int mode, int threads, std::uint64_t seed) {
        return std::make_unique<Vector>(type, games, static_cast<AutoReset>(mode), threads, seed);
      }))
      .def("reset", &Vector::reset)
      .def("step", &Vector::step)
      .def("masks", &Vector::masks)
      .def("final_observations", &Vector::final_observations);
}

}  // namespace elf::python
