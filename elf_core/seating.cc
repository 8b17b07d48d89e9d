#include "elf_core/seating.h"

#include <utility>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

// Player p of this game sits in seat (p + shift) % players of the inner one. With a script, only
// player 0 is shown.
class Seating final : public Game {
 public:
  Seating(std::shared_ptr<const GameType> type, std::optional<Script> script,
          const Curriculum& curriculum)
      : type_(std::move(type)),
        seats_(type_->spec().players),
        shown_(script ? 1 : seats_),
        script_(std::move(script)),
        curriculum_(curriculum),
        helper_(*type_, curriculum.script),
        game_(type_->create()),
        joint_(type_->spec()),
        earned_(seats_) {}

  GameSpec spec() const override {
    GameSpec spec = type_->spec();
    spec.players = shown_;
    spec.scripts.clear();
    spec.training_options.clear();  // The inner game's options are settled.
    spec.chance = spec.chance.value_or(!type_->searchable());
    return spec;
  }

  void reset(std::uint64_t seed) override {
    constexpr int kTries = 1000;
    rng_ = Rng(seed, 1);
    for (int tries = 0; tries < kTries; ++tries, seed = rng_()) {
      shift_ = type_->spec().draws_seats ? 0 : rng_.below(seats_);
      game_->reset(seed);
      if (curriculum_.length >= 1) play_opening();
      std::ranges::fill(earned_, 0);
      play_scripted_seats();
      if (status() == Status::kRunning) return;
    }
    fail("{} ends before the player can act", type_->name());
  }

  Status status() const override { return game_->status(); }

  PlayerSet acting() const override {
    const PlayerSet inner = game_->acting();
    PlayerSet shown = 0;
    for (int player = 0; player < shown_; ++player) {
      shown |= PlayerSet{contains(inner, seat(player))} << player;
    }
    return shown;
  }

  void observe(int player, Row row) const override { game_->observe(seat(player), row); }
  void write_mask(int player, std::span<std::uint8_t> mask) const override {
    game_->write_mask(seat(player), mask);
  }
  void write_targets(int player, Row row) const override {
    game_->write_targets(seat(player), row);
  }
  std::optional<int> ticks() const override { return game_->ticks(); }
  std::string text() const override { return game_->text(); }
  Picture picture(int viewer) const override {
    Picture picture = game_->picture(viewer == kAllSeeing ? viewer : seat(viewer));
    if (std::ssize(picture.sides) == seats_) {
      std::ranges::rotate(picture.sides, picture.sides.begin() + shift_);
      picture.sides.resize(shown_);
    }
    return picture;
  }

  void step(std::span<const Action> actions, std::span<float> rewards) override {
    for (int player = 0; player < shown_; ++player) joint_.set(seat(player), actions[player]);
    step_inner();
    play_scripted_seats();
    for (int player = 0; player < shown_; ++player) {
      rewards[player] = std::exchange(earned_[seat(player)], 0);
    }
  }

 private:
  int seat(int player) const { return (player + shift_) % seats_; }

  void play_opening() {
    const int length = rng_.below(static_cast<std::uint64_t>(curriculum_.length) + 1);
    curriculum_.length *= curriculum_.decay;
    for (int steps = 0; status() == Status::kRunning && ticks().value_or(steps) < length; ++steps) {
      if (acting() != 0) helper_.decide(*game_, seat(0), rng_, joint_.of(seat(0)));
      step_inner();
    }
  }

  void play_scripted_seats() {
    while (status() == Status::kRunning && acting() == 0) step_inner();
  }

  void step_inner() {
    const PlayerSet inner = game_->acting();
    for (int player = shown_; script_ && player < seats_; ++player) {
      const int at = seat(player);
      if (contains(inner, at)) script_->decide(*game_, at, rng_, joint_.of(at));
    }
    std::array<float, kMaxPlayers> rewards{};
    game_->step(joint_.all(), std::span(rewards).first(seats_));
    for (int at = 0; at < seats_; ++at) earned_[at] += rewards[at];
  }

  std::shared_ptr<const GameType> type_;
  int seats_;
  int shown_;
  std::optional<Script> script_;
  Curriculum curriculum_;
  Script helper_;
  std::unique_ptr<Game> game_;
  JointAction joint_;
  std::vector<float> earned_;  // By seat, and not yet handed out.
  int shift_ = 0;
  Rng rng_;
};

GameType seated(const GameType& type, const std::optional<Script>& script,
                const Curriculum& curriculum = {}) {
  const auto inner = std::make_shared<const GameType>(type);
  const auto create_set = [=](const Options&, const GameSpec& spec, int count, int) {
    return std::make_unique<GameSetOf<Seating>>(
        spec, count, [&](auto& game) { game.emplace(inner, script, curriculum); });
  };
  return {{.name = type.name(),
           .create = [=](Options&) { return std::make_unique<Seating>(inner, script, curriculum); },
           .create_set = create_set},
          Options()};
}

}  // namespace

Script::Script(const GameType& type, std::string_view name)
    : space_(type.spec()), legal_(space_.mask_size()) {
  const std::string word = lower_case(name);
  if (word == "random") return;
  std::vector<std::string> names = type.spec().scripts;
  index_ = static_cast<int>(std::ranges::find(names, word) - names.begin());
  names.emplace_back("random");
  require(names[index_] == word, "{} has no script '{}' (scripts: {})", type.name(), name,
          comma_list(names));
}

void Script::decide(const Game& game, int player, Rng& rng, Decision decision) {
  if (index_ != kRandom) {
    game.run_script(index_, player, rng, decision);
    return;
  }
  game.write_mask(player, legal_);
  space_.draw(legal_.data(), rng, decision);
}

GameType with_shuffled_seats(const GameType& type) { return seated(type, std::nullopt); }

GameType against_script(const GameType& type, const std::string& script,
                        const Curriculum& curriculum) {
  require(type.spec().players > 1, "{} has one player, and so no opponent", type.name());
  require_range("the opening's length", curriculum.length, 0, 1e9);
  require_range("the opening's decay", curriculum.decay, 0, 1);
  return seated(type, Script(type, script), curriculum);
}

}  // namespace elf
