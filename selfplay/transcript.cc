#include "selfplay/transcript.h"

#include <cmath>

#include "elf_core/error.h"
#include "elf_core/notation.h"
#include "elf_core/text.h"

namespace elf {
namespace {

// Reads steps into a joint action, and refuses what the game would not take.
class StepReader {
 public:
  explicit StepReader(const GameType& type)
      : spec_(type.spec()), space_(spec_), joint_(spec_), legal_(spec_.mask_size()) {
    if (type.searchable()) notation_.emplace(type);
  }

  std::span<const Action> read(const Game& game, std::string_view text) {
    for (int player = 0; player < spec_.players; ++player) {
      if (!contains(game.acting(), player)) {
        if (!notation_)
          require(take_player(text).empty(), "player {} does not act here", player + 1);
        continue;
      }
      const Decision decision = joint_.of(player);
      if (notation_) {
        decision.choices[0] = notation_->move(std::exchange(text, {}));
      } else {
        read_numbers(split(take_player(text), ","), decision);
      }
      check(game, player, decision);
    }
    require(text.empty(), "it has too many players");
    return joint_.all();
  }

 private:
  static std::string_view take_player(std::string_view& text) {
    const std::string_view own = text.substr(0, text.find('/'));
    text.remove_prefix(std::min(own.size() + 1, text.size()));
    return own;
  }

  static void read_numbers(const std::vector<std::string_view>& words, const Decision& decision) {
    const auto& [choices, reals] = decision;
    require(words.size() == choices.size() + reals.size(), "an action has {} number(s), not {}",
            choices.size() + reals.size(), words.size());
    for (std::size_t index = 0; index < words.size(); ++index) {
      require(index < choices.size() ? parse_number(words[index], choices[index])
                                     : parse_number(words[index], reals[index - choices.size()]),
              "'{:.20}' is no fit number", words[index]);
    }
  }

  void check(const Game& game, int player, const Decision& decision) {
    if (spec_.private_scripts && decision.choices[0] < -1) return;
    const std::uint8_t wanted = 1;
    game.write_mask(player, legal_);
    auto fault = space_.find_illegal(decision.choices.data(), legal_.data(), &wanted, 1);
    if (!fault) fault = space_.find_non_finite(decision.reals.data(), &wanted, 1);
    if (fault) fail("{}", fault->text);
    space_.clip(decision.reals.data(), 1);
  }

  const GameSpec& spec_;
  ActionSpace space_;
  JointAction joint_;
  std::vector<std::uint8_t> legal_;
  std::optional<Notation> notation_;
};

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

void replay(const Transcript& transcript, const std::function<void(const Game&, int step)>& watch) {
  const GameType type(transcript.game);
  const std::unique_ptr<Game> game = type.create(transcript.seed);
  StepReader reader(type);
  std::vector<double> returns(type.spec().players);
  int step = 0;
  watch(*game, step);
  for (const std::string& move : transcript.moves) {
    std::vector<float> rewards(returns.size());
    try {
      require(game->status() == Status::kRunning, "the game is over");
      game->step(reader.read(*game, move), rewards);
    } catch (const Error& error) {
      fail("move {}, '{:.40}': {}", step + 1, move, error.what());
    }
    std::ranges::transform(returns, rewards, returns.begin(), std::plus{});
    watch(*game, ++step);
  }
  // A turn-based game may have been resigned.
  if (game->status() == Status::kRunning && type.searchable()) return;
  require(game->status() != Status::kRunning, "the moves end before the game does");
  const auto agree = [](double a, double b) { return std::abs(a - b) <= 1e-4; };
  require(std::ranges::equal(returns, transcript.returns, agree),
          "the returns come out as {}, not as the recorded {}", comma_list(returns),
          comma_list(transcript.returns));
}

}  // namespace elf
