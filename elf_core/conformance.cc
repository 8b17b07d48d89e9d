#include "elf_core/conformance.h"

#include <cmath>
#include <cstring>
#include <set>

#include "elf_core/error.h"
#include "elf_core/inspector.h"
#include "elf_core/notation.h"

namespace elf {
namespace {

constexpr int kLongestEpisode = 1'000'000;
constexpr int kSeedsCompared = 40;
constexpr int kStepsBetweenPictures = 16;
constexpr int kMovesTried = 32;  // In one position, besides the endings. Any others take turns.

class Suite {
 public:
  Suite(const GameType& type, Trail& trail)
      : type_(type), spec_(type.spec()), trail_(trail), inspector_(spec_, trail), joint_(spec_) {}

  void check_episode(std::uint64_t seed) {
    const std::unique_ptr<Game> game = start(seed);
    const auto* turns = type_.searchable() ? static_cast<const TurnGame*>(game.get()) : nullptr;
    std::vector<std::unique_ptr<TurnGame>> images(turns != nullptr ? spec_.symmetries.size() : 0);
    for (std::size_t index = 0; index < images.size(); ++index) {
      // An image plays from the same start, which must therefore be its own image.
      if (spec_.chance.value_or(false)) continue;
      if (spec_.symmetric_start || maps_observation(index, *turns, *turns)) {
        images[index] = type_.create_turn_game(seed);
      }
    }
    // The twin has played other episodes, which its reset must forget.
    if (!twin_) twin_ = type_.create(~seed);
    twin_->reset(seed);
    require(game->status() == Status::kRunning, "the episode is over before it starts");
    std::string seen = inspector_.appearance(*game);
    require_same(seen, *twin_);

    Rng rng(seed, 1);
    while (game->status() == Status::kRunning) {
      require(
          trail_.moves_made < std::min(spec_.max_steps, kLongestEpisode),
          "the game never ends: it still runs after {} steps, and `max_steps` is {}. `status` "
          "misses an ending or the time limit, or the legal mask allows moves that lead nowhere",
          trail_.moves_made, spec_.max_steps);
      if (turns != nullptr) check_survey(*turns);
      if (trail_.steps % kStepsBetweenPictures == 0) inspector_.check_pictures(*game);
      inspector_.draw(*game, rng, joint_);
      const int move = turns != nullptr ? joint_.of(turns->mover()).choices[0] : 0;
      seen = check_step(*game, seen);
      for (std::size_t index = 0; index < images.size(); ++index) {
        if (!images[index]) continue;
        images[index]->play(spec_.symmetries[index].moves[move]);
        check_symmetry(index, *turns, *images[index]);
      }
    }
    inspector_.check_targets(*game);
    inspector_.check_pictures(*game);
  }

  // The same choices under other seeds must lead somewhere else.
  void check_that_the_seed_counts(std::uint64_t seed) {
    if (!spec_.chance.value_or(!type_.searchable())) return;
    std::set<std::size_t> courses;
    for (int tries = 0; tries < kSeedsCompared && courses.size() < 2; ++tries) {
      const std::unique_ptr<Game> game = start(seed + tries);
      std::size_t course = 0;
      const auto note = [&](const std::string& bytes) {
        course = Rng::mix(course) + std::hash<std::string>()(bytes);
      };
      note(inspector_.appearance(*game));
      for (Rng rng; game->status() == Status::kRunning && trail_.moves_made < spec_.max_steps;) {
        inspector_.draw(*game, rng, joint_);
        note_move(*game);
        for (const float reward : inspector_.step(*game, joint_)) note(std::to_string(reward));
        note(inspector_.appearance(*game));
      }
      courses.insert(course);
    }
    require(courses.size() > 1,
            "the seed is ignored: seeds {} to {} all give the same episode. Draw all chance from "
            "the seed of `reset` or, if the game has none, put `.chance = false` in its spec",
            seed, seed + kSeedsCompared - 1);
  }

 private:
  std::unique_ptr<Game> start(std::uint64_t seed) {
    trail_.seed = seed;
    trail_.moves_made = 0;
    trail_.moves = {};
    inspector_.enter("reset");
    return type_.create(seed);
  }

  std::string view_of(const Game& game, int player) const {
    return inspector_.bytes_of(inspector_.observation(game, player));
  }

  void require_same(const std::string& seen, const Game& twin, bool same_rewards = true) const {
    require(same_rewards && seen == inspector_.appearance(twin),
            "one seed and the same moves give two different games. Either some chance ignores the "
            "seed of `reset`, or `reset` leaves something over, or games share a static variable");
  }

  void note_move(const Game& game) {
    std::string text;
    for (int player = 0; player < spec_.players; ++player) {
      if (!contains(game.acting(), player)) continue;
      const auto [choices, reals] = joint_.of(player);
      text += text.empty() ? ' ' : '/';
      const auto add = [&](const auto& item) {
        text += fmt::format("{}{}", text.back() == ' ' || text.back() == '/' ? "" : ",", item);
      };
      if (type_.searchable()) {
        add(static_cast<const TurnGame&>(game).move_name(choices[0]));
      } else {
        std::ranges::for_each(choices, add);
        std::ranges::for_each(reals, add);
      }
    }
    const std::size_t used = std::strlen(trail_.moves.data());
    text.copy(&trail_.moves[used], trail_.moves.size() - 1 - used);
    ++trail_.moves_made;
    ++trail_.steps;
  }

  // Returns the appearance after the step.
  std::string check_step(Game& game, const std::string& before) {
    note_move(game);
    inspector_.enter("clone");
    const std::unique_ptr<Game> copy = game.clone();
    if (copy) {
      inspector_.step(*copy, joint_);
      require(inspector_.appearance(game) == before,
              "a copy shares state with its original: making the last move in the copy changed "
              "the original too. Keep the state by value, or copy what a pointer points to");
    }
    const std::vector<float> rewards = inspector_.step(game, joint_);
    std::string after = inspector_.appearance(game);
    require_same(after, *twin_, inspector_.step(*twin_, joint_) == rewards);
    require(!copy || inspector_.appearance(*copy) == after,
            "a copy plays on differently from its original: it lacks some state, or shares it");
    return after;
  }

  void check_survey(const TurnGame& game) {
    inspector_.enter("survey");
    std::vector<Candidate> candidates;
    const std::string before = inspector_.appearance(game);
    try {
      game.survey(candidates);
    } catch (const std::exception& error) {
      fail("`play` throws \"{}\" on a move that the legal mask allows", error.what());
    }
    require(inspector_.appearance(game) == before,
            "a copy shares state with its original: trying moves in copies changed the original "
            "too. Keep the state by value, or copy what a pointer points to");
    require(std::ranges::equal(candidates, game.legal_moves(), {}, &Candidate::move),
            "`survey` does not list the legal moves");
    const auto next = type_.create_turn_game();
    const std::string seen = view_of(game, game.mover());
    const std::size_t stride = 1 + candidates.size() / kMovesTried;
    for (std::size_t index = 0; index < candidates.size(); ++index) {
      const auto& [move, ending] = candidates[index];
      if (!ending && (index + trail_.steps) % stride != 0) continue;
      inspector_.enter("play");
      next->copy_from(game);
      next->play(move);
      require(ending == (next->over() ? std::optional(next->utility()) : std::nullopt),
              "`survey` is wrong about move '{}'", game.move_name(move));
      require(std::abs(ending.value_or(0)) <= 1, "an outcome is outside -1 to 1");
      if (spec_.players == 1 || next->over() || view_of(*next, game.mover()) != seen) {
        continue;
      }
      // One such move is the pass.
      require(idle_move_.value_or(move) == move,
              "the legal mask is wrong, or the observation misses something: move '{}' is allowed "
              "here but changes nothing that its player sees, as move '{}' also can",
              game.move_name(move), game.move_name(idle_move_.value_or(move)));
      idle_move_ = move;
    }
  }

  // `image` has played the images of the moves that `game` has played.
  void check_symmetry(std::size_t index, const TurnGame& game, const TurnGame& image) const {
    const Symmetry& symmetry = spec_.symmetries[index];
    require(game.status() == image.status() && (!game.over() || game.outcome() == image.outcome()),
            "symmetry {} changes the outcome", index);
    if (game.over()) return;
    const int player = game.mover();
    std::vector<std::uint8_t> mask(spec_.mask_size());
    map_moves<std::uint8_t>(symmetry, inspector_.mask(game, player), mask);
    require(mask == inspector_.mask(image, player),
            "the legal mask is wrong, or symmetry {} is: it does not map the legal moves", index);
    require(maps_observation(index, game, image), "symmetry {} does not map the observation",
            index);
  }

  bool maps_observation(std::size_t index, const TurnGame& game, const TurnGame& image) const {
    const Table expected(spec_.observations, 1);
    map_cells(spec_.symmetries[index], spec_.board, spec_.observations,
              inspector_.observation(game, game.mover()), expected.row(0));
    return inspector_.bytes_of(expected.row(0)) == view_of(image, game.mover());
  }

  const GameType& type_;
  const GameSpec& spec_;
  Trail& trail_;
  Inspector inspector_;
  JointAction joint_;
  std::unique_ptr<Game> twin_;
  std::optional<int> idle_move_;
};

}  // namespace

std::string Trail::describe() const {
  if (moves_made == 0) return fmt::format("seed {}, before any move", seed);
  const bool cut = moves[moves.size() - 2] != 0;
  return fmt::format("seed {}, after the moves{}{}", seed, moves.data(),
                     cut ? fmt::format("... ({} in all)", moves_made) : "");
}

void check_conformance(const GameType& type, int episodes, std::uint64_t seed, Trail& trail) {
  Suite suite(type, trail);
  try {
    for (int episode = 0; episode < episodes; ++episode) suite.check_episode(seed + episode);
    suite.check_that_the_seed_counts(seed);
    if (type.searchable()) std::ignore = Notation(type);
  } catch (const Error& error) {
    fail("{}: {} ({})", type.name(), error.what(), trail.describe());
  } catch (const std::exception& error) {
    fail("{}: `{}` throws \"{}\" ({})", type.name(), trail.call, error.what(), trail.describe());
  }
}

}  // namespace elf
