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

// Draws a random legal action for each acting player, and checks what the scripts would do.
void draw(const GameSpec& spec, const Game& game, Rng& rng, JointAction& joint) {
  const ActionSpace space(spec);
  const PlayerSet acting = game.acting();
  require(acting != 0 && std::uint64_t{acting} >> spec.players == 0,
          "the set of acting players is {:#b}", acting);
  for (int player = 0; player < spec.players; ++player) {
    if (!contains(acting, player)) continue;
    const std::vector<std::uint8_t> mask = mask_of(spec, game, player);
    const Decision decision = joint.of(player);
    for (int script = 0; script < std::ssize(spec.scripts); ++script) {
      std::ranges::fill(decision.choices, -1);
      game.run_script(script, player, rng, decision);
      const std::uint8_t wanted = 1;
      if (const auto fault = space.find_illegal(decision.choices.data(), mask.data(), &wanted, 1)) {
        fail("script '{}': {}", spec.scripts[script], fault->text);
      }
    }
    space.draw(mask.data(), rng, decision);
  }
}

std::vector<float> apply(const JointAction& joint, Game& game) {
  std::vector<float> rewards(joint.all().size());
  game.step(joint.all(), rewards);
  for (const float reward : rewards) require(std::isfinite(reward), "a reward is {}", reward);
  return rewards;
}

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
  JointAction joint(spec);

  for (step = 0; game->status() == Status::kRunning; ++step) {
    require(step < spec.max_steps, "the episode outlasts max_steps, {}", spec.max_steps);
    require(look_alike(spec, *game, twin), "one seed and the same actions give another state");
    draw(spec, *game, rng, joint);
    const int mover = turns != nullptr ? turns->mover() : 0;
    if (turns != nullptr) check_survey(type, *turns);

    const std::unique_ptr<Game> copy = game->clone();
    if (copy) apply(joint, *copy);
    require(look_alike(spec, *game, twin), "stepping a copy changes the original");
    require(apply(joint, *game) == apply(joint, twin), "one seed gives other rewards");
    require(!copy || look_alike(spec, *game, *copy), "a copy plays on differently");

    for (std::size_t index = 0; index < images.size(); ++index) {
      images[index]->play(spec.symmetries[index].moves[joint.of(mover).choices[0]]);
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
