#include "selfplay/match.h"

#include <algorithm>
#include <cmath>

#include "elf_core/error.h"
#include "elf_core/seating.h"
#include "selfplay/episode.h"

namespace elf {
namespace {

double elo_of(double score) { return 400 * std::log10(score / (1 - score)); }

std::optional<Script> script_of(const GameType& type, const Agent& agent) {
  if (agent.kind != Agent::Kind::kScript) return std::nullopt;
  return Script(type, agent.script);
}

}  // namespace

double MatchResult::elo() const {
  const double margin = 0.5 / games();
  return elo_of(std::clamp(score(), margin, 1 - margin));
}

std::array<double, 2> MatchResult::elo_interval() const {
  constexpr double kZ = 1.959964;
  const double weight = kZ * kZ / games();
  const double centre = (score() + weight / 2) / (1 + weight);
  const double radius = std::sqrt(weight * (score() * (1 - score()) + weight / 4)) / (1 + weight);
  return {elo_of(score() == 0 ? 0 : centre - radius), elo_of(score() == 1 ? 1 : centre + radius)};
}

class Match::GameJob final : public Job {
 public:
  GameJob(Match& match, const GameType& type, const Agent& first, const Agent& second,
          const MatchOptions& options)
      : match_(match),
        options_(options),
        game_(type.create_turn_game()),
        searches_{Search(type, first.search), Search(type, second.search)},
        scripts_{script_of(type, first), script_of(type, second)} {}

  void start(std::int64_t number) override {
    first_agents_seat_ = static_cast<int>(number % 2);
    Rng pair(options_.seed, number / 2);
    const std::uint64_t seed = pair();
    length_ = std::ssize(play_random_opening(*game_, seed, options_.opening_moves, pair));
    Rng own(seed, number);
    for (Search& search : searches_) search.reset(*game_, own());
    thinking_ = false;
  }

  std::optional<Turn> next_turn() override {
    if (thinking_) play(searches_[agent_to_move()].result().move);
    while (!game_->over()) {
      const int agent = agent_to_move();
      Search& search = searches_[agent];
      std::optional<Script>& script = scripts_[agent];
      thinking_ = !script;
      if (!script) {
        search.begin(options_.simulations);
        return Turn{&search, agent};
      }
      std::int32_t move = 0;
      script->decide(*game_, game_->mover(), search.rng(), {{&move, 1}});
      play(move);
    }
    report();
    return std::nullopt;
  }

 private:
  int agent_to_move() const { return game_->mover() == first_agents_seat_ ? 0 : 1; }

  void play(int move) {
    game_->play(move);
    for (Search& search : searches_) search.play(move);
    ++length_;
  }

  void report() {
    const float outcome = game_->outcome_for(first_agents_seat_);
    const std::scoped_lock lock(match_.mutex_);
    MatchResult& result = match_.result_;
    result.wins += outcome > 0 ? 1 : 0;
    result.losses += outcome < 0 ? 1 : 0;
    result.draws += outcome == 0 ? 1 : 0;
    result.moves += length_;
  }

  Match& match_;
  MatchOptions options_;
  std::unique_ptr<TurnGame> game_;
  std::array<Search, 2> searches_;  // By agent.
  std::array<std::optional<Script>, 2> scripts_;
  int first_agents_seat_ = 0;
  std::int64_t length_ = 0;
  bool thinking_ = false;
};

Match::Match(const GameType& type, const Agent& first, const Agent& second,
             const MatchOptions& options, const RunOptions& run) {
  require(type.spec().players == 2, "{} is not a game for two players", type.name());
  require_range("games", options.games, 1, std::numeric_limits<int>::max());
  require_range("opening_moves", options.opening_moves, 0, 1'000'000);
  run_ = std::make_unique<SearchRun>(
      type, std::vector{first, second}, options.games, options.simulations,
      [&] { return std::make_unique<GameJob>(*this, type, first, second, options); }, run);
}

MatchResult Match::result() const {
  const std::scoped_lock lock(mutex_);
  return result_;
}

}  // namespace elf
