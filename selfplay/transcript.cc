#include "selfplay/transcript.h"

#include <cmath>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

std::string_view take_player(std::string_view& text) {
  const std::string_view own = text.substr(0, text.find('/'));
  text.remove_prefix(std::min(own.size() + 1, text.size()));
  return own;
}

void read_numbers(const std::vector<std::string_view>& words, const Decision& decision) {
  const auto& [choices, reals] = decision;
  require(words.size() == choices.size() + reals.size(), "an action has {} number(s), not {}",
          choices.size() + reals.size(), words.size());
  for (std::size_t index = 0; index < words.size(); ++index) {
    require(index < choices.size() ? parse_number(words[index], choices[index])
                                   : parse_number(words[index], reals[index - choices.size()]),
            "'{:.20}' is no fit number", words[index]);
  }
}

}  // namespace

std::string step_text(const Game& game, std::span<const Action> actions) {
  std::string text;
  for (int player = 0; player < std::ssize(actions); ++player) {
    if (player > 0) text += '/';
    if (!contains(game.acting(), player)) continue;
    for (const std::int32_t choice : actions[player].choices) text += fmt::format("{},", choice);
    for (const float real : actions[player].reals) text += fmt::format("{},", real);
    text.pop_back();
  }
  return text;
}

Playback::Playback(const GameType& type, std::uint64_t seed)
    : spec_(type.spec()),
      space_(spec_),
      joint_(spec_),
      legal_(spec_.mask_size()),
      game_(type.create(seed)),
      returns_(spec_.players) {
  if (type.searchable()) notation_.emplace(type);
}

void Playback::restart(std::uint64_t seed) {
  game_->reset(seed);
  std::ranges::fill(returns_, 0);
}

void Playback::read_action(int player, std::string_view text) {
  const Decision decision = joint_.of(player);
  if (notation_) {
    decision.choices[0] = notation_->move(text);
  } else {
    read_numbers(split(text, ","), decision);
  }
  game_->write_mask(player, legal_);
  const auto fault = space_.find_fault(joint_.all()[player], legal_.data(), spec_.private_scripts);
  if (fault) fail("{}", fault->text);
  space_.clip(decision.reals.data(), 1);
}

void Playback::read_step(std::string_view text) {
  require(!over(), "the game is over");
  for (int player = 0; player < spec_.players; ++player) {
    if (contains(game_->acting(), player)) {
      read_action(player, notation_ ? std::exchange(text, {}) : take_player(text));
    } else if (!notation_) {
      require(take_player(text).empty(), "player {} does not act here", player + 1);
    }
  }
  require(text.empty(), "it has too many players");
}

std::string Playback::step_text() const {
  if (!notation_) return elf::step_text(*game_, joint_.all());
  return notation_->name(joint_.all()[static_cast<const TurnGame&>(*game_).mover()].choices[0]);
}

void Playback::step(const std::function<void()>& on_tick) {
  std::vector<float> rewards(returns_.size());
  game_->step_slowly(joint_.all(), rewards, on_tick);
  std::ranges::transform(returns_, rewards, returns_.begin(), std::plus{});
}

void Playback::require_end(const std::vector<double>& returns) const {
  if (!over() && notation_) return;
  require(over(), "the moves end before the game does");
  const auto agree = [](double a, double b) { return std::abs(a - b) <= 1e-4; };
  require(std::ranges::equal(returns_, returns, agree),
          "the returns come out as {}, not as the recorded {}", comma_list(returns_),
          comma_list(returns));
}

void replay(const Transcript& transcript, const std::function<void(const Game&, int step)>& watch) {
  Playback playback(GameType(transcript.game), transcript.seed);
  int step = 0;
  watch(playback.game(), step);
  for (const std::string& move : transcript.moves) {
    try {
      playback.read_step(move);
      playback.step();
    } catch (const Error& error) {
      fail("move {}, '{:.40}': {}", step + 1, move, error.what());
    }
    watch(playback.game(), ++step);
  }
  playback.require_end(transcript.returns);
}

}  // namespace elf
