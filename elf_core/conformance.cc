#include "elf_core/conformance.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "elf_core/error.h"
#include "elf_core/notation.h"

namespace elf {
namespace {

bool same(const Table& a, const Table& b) {
  return std::ranges::equal(a.tensors(), b.tensors(), [](const Tensor& x, const Tensor& y) {
    return std::memcmp(x.memory.get(), y.memory.get(), x.bytes()) == 0;
  });
}

// Writes twice, over different rubbish: what is left unwritten then differs.
Table checked_row(const std::vector<TensorSpec>& specs, const std::function<void(Row)>& write) {
  const Table first(specs, 1);
  const Table second(specs, 1);
  for (const Tensor& tensor : second.tensors()) {
    std::memset(tensor.memory.get(), 0x55, tensor.bytes());
  }
  write(first.row(0));
  write(second.row(0));
  for (std::size_t key = 0; key < specs.size(); ++key) {
    const TensorSpec& spec = specs[key];
    const Tensor values = first.tensors()[key].converted(DType::kFloat64);
    const Tensor again = second.tensors()[key].converted(DType::kFloat64);
    for (std::int64_t index = 0; index < values.size(); ++index) {
      const double value = values.data<double>()[index];
      require(value >= spec.low && value <= spec.high,
              "element {} of '{}' is {}, outside its bounds of {} to {}", index, spec.name, value,
              spec.low, spec.high);
      require(value == again.data<double>()[index], "element {} of '{}' is left unwritten", index,
              spec.name);
    }
  }
  return first;
}

Table observation(const GameSpec& spec, const Game& game, int player) {
  return checked_row(spec.observations, [&](Row row) { game.observe(player, row); });
}

std::vector<std::uint8_t> mask_of(const GameSpec& spec, const Game& game, int player) {
  const Table table = checked_row({{"legal", DType::kBool, {spec.mask_size()}, 0, 1}},
                                  [&](Row row) { game.write_mask(player, row.get<uint8_t>()); });
  const auto mask = table.row(0).get<std::uint8_t>();
  return {mask.begin(), mask.end()};
}

bool look_alike(const GameSpec& spec, const Game& a, const Game& b) {
  for (int player = 0; player < spec.players; ++player) {
    if (!same(observation(spec, a, player), observation(spec, b, player))) return false;
  }
  return a.status() == b.status();
}

// A random legal action for each acting player.
class JointAction {
 public:
  JointAction(const GameSpec& spec, const Game& game, Rng& rng)
      : choices_(spec.players), reals_(spec.players), actions_(spec.players) {
    const std::uint64_t acting = game.acting();
    require(acting != 0 && acting >> spec.players == 0, "the set of acting players is {:#b}",
            acting);
    for (int player = 0; player < spec.players; ++player) {
      if ((acting >> player & 1) != 0) draw(spec, mask_of(spec, game, player), player, rng);
    }
  }

  int first_choice(int player) const { return choices_[player].front(); }

  std::vector<float> apply(Game& game) const {
    std::vector<float> rewards(actions_.size());
    game.step(actions_, rewards);
    for (const float reward : rewards) require(std::isfinite(reward), "a reward is {}", reward);
    return rewards;
  }

 private:
  void draw(const GameSpec& spec, const std::vector<std::uint8_t>& mask, int player, Rng& rng) {
    int offset = 0;
    for (const ActionSpec& part : spec.actions) {
      for (int slot = 0; slot < part.count; ++slot, offset += part.choices) {
        if (part.choices == 0) {
          reals_[player].push_back(std::lerp(part.low, part.high, rng.uniform()));
          continue;
        }
        std::vector<int> legal;
        for (int choice = 0; choice < part.choices; ++choice) {
          if (mask[offset + choice] != 0) legal.push_back(choice);
        }
        require(!legal.empty(), "player {} has no legal choice for '{}'", player, part.name);
        choices_[player].push_back(legal[rng.below(legal.size())]);
      }
    }
    actions_[player] = {choices_[player], reals_[player]};
  }

  std::vector<std::vector<std::int32_t>> choices_;
  std::vector<std::vector<float>> reals_;
  std::vector<Action> actions_;
};

void check_survey(const GameType& type, const TurnGame& game) {
  std::vector<Candidate> candidates;
  game.survey(candidates);
  require(std::ranges::equal(candidates, game.legal_moves(), {}, &Candidate::move),
          "the survey does not list the legal moves");
  const auto next = type.create_turn_game();
  for (const auto& [move, ending] : candidates) {
    next->copy_from(game);
    next->play(move);
    require(ending == (next->over() ? std::optional(next->outcome()) : std::nullopt),
            "the survey is wrong about move '{}'", game.move_name(move));
    require(std::abs(ending.value_or(0)) <= 1, "an outcome is outside -1 to 1");
  }
}

// `image` has played the images of the moves that `game` has played.
void check_symmetry(const GameSpec& spec, const Symmetry& symmetry, const TurnGame& game,
                    const TurnGame& image) {
  require(game.status() == image.status() && (!game.over() || game.outcome() == image.outcome()),
          "a symmetry changes the outcome");
  if (game.over()) return;
  const int player = game.mover();
  const Table expected(spec.observations, 1);
  map_cells(symmetry, spec.board, spec.observations, observation(spec, game, player).row(0),
            expected.row(0));
  require(same(expected, observation(spec, image, player)),
          "a symmetry does not map the observation");
  std::vector<std::uint8_t> mask(spec.mask_size());
  map_moves<std::uint8_t>(symmetry, mask_of(spec, game, player), mask);
  require(mask == mask_of(spec, image, player), "a symmetry does not map the legal moves");
}

void check_permutations(const GameSpec& spec) {
  const auto permutes = [](const std::vector<int>& images, std::int64_t size) {
    std::vector<int> identity(size);
    std::iota(identity.begin(), identity.end(), 0);
    return std::ranges::is_permutation(images, identity);
  };
  for (const Symmetry& symmetry : spec.symmetries) {
    require(permutes(symmetry.cells, element_count(spec.board)) &&
                permutes(symmetry.moves, spec.mask_size()),
            "a symmetry is not a permutation of the cells and of the moves");
  }
}

// `twin` has played other episodes before, which its reset must forget.
void check_episode(const GameType& type, std::uint64_t seed, Game& twin, int& step) {
  const GameSpec& spec = type.spec();
  const std::unique_ptr<Game> game = type.create(seed);
  const auto* turns = dynamic_cast<const TurnGame*>(game.get());
  std::vector<std::unique_ptr<TurnGame>> images(turns != nullptr ? spec.symmetries.size() : 0);
  for (auto& image : images) image = type.create_turn_game(seed);
  twin.reset(seed);
  Rng rng(seed, 1);

  for (step = 0; game->status() == Status::kRunning; ++step) {
    require(step < spec.max_steps, "the episode outlasts max_steps, {}", spec.max_steps);
    require(look_alike(spec, *game, twin), "one seed and the same actions give another state");
    const JointAction action(spec, *game, rng);
    const int mover = turns != nullptr ? turns->mover() : 0;
    if (turns != nullptr) check_survey(type, *turns);

    const std::unique_ptr<Game> copy = game->clone();
    if (copy) action.apply(*copy);
    require(look_alike(spec, *game, twin), "stepping a copy changes the original");
    require(action.apply(*game) == action.apply(twin), "one seed gives other rewards");
    require(!copy || look_alike(spec, *game, *copy), "a copy plays on differently");

    for (std::size_t index = 0; index < images.size(); ++index) {
      images[index]->play(spec.symmetries[index].moves[action.first_choice(mover)]);
      check_symmetry(spec, spec.symmetries[index], *turns, *images[index]);
    }
  }
  require(step > 0, "the episode is over before it starts");
  for (int player = 0; player < spec.players; ++player) {
    checked_row(spec.targets, [&](Row row) { game->write_targets(player, row); });
  }
}

}  // namespace

void check_conformance(const GameType& type, int episodes, std::uint64_t seed) {
  check_permutations(type.spec());
  const std::unique_ptr<Game> twin = type.create();
  if (dynamic_cast<TurnGame*>(twin.get()) != nullptr) std::ignore = Notation(type);
  for (int episode = 0; episode < episodes; ++episode, ++seed) {
    int step = 0;
    try {
      check_episode(type, seed, *twin, step);
    } catch (const Error& error) {
      fail("{}, seed {}, step {}: {}", type.name(), seed, step, error.what());
    }
  }
}

}  // namespace elf
