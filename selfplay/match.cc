#include "selfplay/match.h"

#include <algorithm>
#include <cmath>

#include "elf_core/error.h"
#include "elf_core/seating.h"
#include "selfplay/gtp_player.h"

namespace elf {
namespace {

double elo_of(double score) { return 400 * std::log10(score / (1 - score)); }

}  // namespace

void MatchResult::add(double lead, std::int64_t length, const std::array<double, 2>& game_returns) {
  ++(lead > 0 ? wins : lead < 0 ? losses : draws);
  moves += length;
  for (const int agent : {0, 1}) returns[agent] += game_returns[agent];
}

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

struct Match::Side {
  Side(const GameType& type, const Agent& agent, const MatchOptions& options, int simulations)
      : search(type, agent.search), simulations(simulations) {
    if (agent.kind == Agent::Kind::kScript) script.emplace(type, agent.script);
    if (agent.kind == Agent::Kind::kEngine) {
      engine.emplace(agent.script, Seconds(options.engine_seconds));
    }
  }

  Search search;
  int simulations;
  std::optional<Script> script;
  std::optional<GtpPlayer> engine;
};

class Match::GameJob final : public Job {
 public:
  GameJob(Match& match, const GameType& type, const Agent& first, const Agent& second,
          const MatchOptions& options)
      : match_(match),
        options_(options),
        game_(type.create_turn_game()),
        sides_{Side(type, first, options, options.simulations),
               Side(type, second, options, options.second_simulations())} {}

  void start(std::int64_t number) override {
    Rng pair(options_.seed, number / 2);
    episode_ = {.number = number, .seed = pair() >> 11};
    const std::vector<int> opening =
        play_random_opening(*game_, episode_.seed, options_.opening_moves, pair);
    game_->reset(episode_.seed);
    Rng own(episode_.seed, number);
    for (Side& side : sides_) {
      side.search.reset(*game_, own());
      if (side.engine) side.engine->start(*game_);
    }
    for (const int move : opening) play(move);
    thinking_ = false;
  }

  std::optional<Turn> next_turn() override {
    if (match_.abandoned_) return std::nullopt;
    if (std::exchange(thinking_, false)) play(sides_[agent_to_move()].search.result().move);
    while (!game_->over() && !episode_.resigned) {
      const int agent = agent_to_move();
      Side& side = sides_[agent];
      if (side.script) {
        std::int32_t move = 0;
        side.script->decide(*game_, game_->mover(), side.search.rng(), {{&move, 1}});
        play(move);
      } else if (side.engine) {
        try {
          if (!hear(*side.engine)) return Turn{nullptr, agent};
        } catch (const EngineFault& fault) {
          report(fault);
          return std::nullopt;
        }
      } else {
        thinking_ = true;
        side.search.begin(side.simulations);
        return Turn{&side.search, agent};
      }
    }
    report();
    return std::nullopt;
  }

 private:
  int first_agents_seat() const { return static_cast<int>(episode_.number % 2); }
  int agent_to_move() const { return game_->mover() == first_agents_seat() ? 0 : 1; }

  // Returns whether the engine has decided.
  bool hear(GtpPlayer& engine) {
    const std::optional<int> move = engine.choose(*game_);
    episode_.resigned = move == GtpPlayer::kResigns;
    if (move && !episode_.resigned) play(*move, &engine);
    return move.has_value();
  }

  void play(int move, const GtpPlayer* chooser = nullptr) {
    for (Side& side : sides_) {
      if (side.engine && &*side.engine != chooser) side.engine->tell(*game_, move);
      side.search.play(move);
    }
    game_->play(move);
    episode_.moves.push_back(move);
  }

  void report() {
    const float given_up = game_->mover() == 0 ? -1 : 1;
    episode_.outcome = episode_.resigned ? given_up : game_->outcome();
    if (options_.sink) options_.sink(episode_);
    const float outcome = first_agents_seat() == 0 ? episode_.outcome : -episode_.outcome;
    const std::scoped_lock lock(match_.mutex_);
    match_.result_.add(outcome, std::ssize(episode_.moves), {outcome, -outcome});
    match_.result_.resignations += episode_.resigned ? 1 : 0;
  }

  void report(const EngineFault& fault) {
    const std::scoped_lock lock(match_.mutex_);
    MatchResult& result = match_.result_;
    result.faults.push_back(fmt::format("game {}, move {}: {}", episode_.number,
                                        episode_.moves.size() + 1, fault.what()));
    if (std::ssize(result.faults) > std::max(result.games(), 2)) match_.abandoned_ = true;
  }

  Match& match_;
  MatchOptions options_;
  std::unique_ptr<TurnGame> game_;
  std::array<Side, 2> sides_;  // By agent.
  Episode episode_;
  bool thinking_ = false;
};

Match::Match(const GameType& type, const Agent& first, const Agent& second,
             const MatchOptions& options, const RunOptions& run) {
  require(type.spec().players == 2, "{} is not a game for two players", type.name());
  require_range("games", options.games, 1, std::numeric_limits<int>::max());
  require_range("opening_moves", options.opening_moves, 0, 1'000'000);
  require_range("simulations", options.simulations, 0, Search::kMaxSimulations);
  require_range("an engine's seconds", options.engine_seconds, 0.01F, 1e6F);
  run_ = std::make_unique<SearchRun>(
      type, std::vector{first, second}, options.games,
      std::max(options.simulations, options.second_simulations()),
      [&] { return std::make_unique<GameJob>(*this, type, first, second, options); }, run);
}

MatchResult Match::result() const {
  const std::scoped_lock lock(mutex_);
  return result_;
}

}  // namespace elf
