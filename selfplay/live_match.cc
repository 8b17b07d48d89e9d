#include "selfplay/live_match.h"

#include <numeric>

#include "elf_core/cpus.h"
#include "elf_core/error.h"

namespace elf {

// Plays one episode after another, a step at each call, so that a stop is soon noticed.
class LiveMatch::Referee final : public Actor {
 public:
  Referee(LiveMatch& match, const GameType& type, const std::array<PlayerFactory, 2>& factories,
          MatchOptions options)
      : match_(match),
        options_(std::move(options)),
        seats_(type.spec().players),
        rotates_(!type.spec().draws_seats),
        game_(type.create()),
        joint_(type.spec()),
        transcript_{type.name()} {
    for (int index = 0; index < std::max(seats_, 2); ++index)
      players_.push_back(factories[std::min(index, 1)]());
  }

  Request advance() override {
    if (!playing_) {
      if (!awaits_second_) number_ = match_.next_game_++;
      if (number_ >= options_.games) return {Request::kDone};
      start();
    }
    step();
    playing_ = game_->status() == Status::kRunning;
    if (!playing_) finish();
    return {Request::kYield};
  }

  void write(const Slice& /*slice*/) override {}
  void read(const Slice& /*slice*/) override {}

 private:
  int first_seat() const { return rotates_ ? static_cast<int>(number_ % seats_) : 0; }
  int index_in(int seat) const {
    return awaits_second_ ? 1 : (seat + seats_ - first_seat()) % seats_;
  }

  void start() {
    // Where the seats rotate, each seed is played from all of them.
    transcript_.seed = Rng(options_.seed, rotates_ ? number_ / seats_ : number_)() >> 11;
    transcript_.number = seats_ == 1 ? 2 * number_ + int{awaits_second_} : number_;
    transcript_.moves.clear();
    transcript_.returns.assign(seats_, 0);
    transcript_.players.resize(seats_);
    for (int seat = 0; seat < seats_; ++seat) {
      transcript_.players[seat] = options_.names[std::min(index_in(seat), 1)];
    }
    rng_ = Rng(transcript_.seed, 2 + transcript_.number);
    steps_ = 0;
    game_->reset(transcript_.seed);
    for (const auto& player : players_) player->start_episode();
  }

  void step() {
    for (int seat = 0; seat < seats_; ++seat) {
      if (contains(game_->acting(), seat))
        players_[index_in(seat)]->decide(*game_, seat, rng_, joint_.of(seat));
    }
    if (match_.sink_) transcript_.moves.push_back(step_text(*game_, joint_.all()));
    std::array<float, kMaxPlayers> rewards{};
    game_->step(joint_.all(), std::span(rewards).first(seats_));
    for (int seat = 0; seat < seats_; ++seat) transcript_.returns[seat] += rewards[seat];
    ++steps_;
  }

  void finish() {
    if (match_.sink_) match_.sink_(transcript_);
    const std::vector<double>& returns = transcript_.returns;
    if (!awaits_second_) {
      own_return_ = returns[first_seat()];
      length_ = game_->ticks().value_or(steps_);
    }
    awaits_second_ = seats_ == 1 && !awaits_second_;
    if (awaits_second_) return;
    const double total = std::reduce(returns.begin(), returns.end());
    const double others = seats_ == 1 ? total : (total - own_return_) / (seats_ - 1);
    double lead = own_return_ - others;
    if (const auto verdict = game_->verdict(); verdict && seats_ == 2) {
      lead = first_seat() == 0 ? *verdict : -*verdict;
    }
    const std::scoped_lock lock(match_.mutex_);
    match_.result_.add(lead, length_, {own_return_, others});
  }

  LiveMatch& match_;
  MatchOptions options_;
  int seats_;
  bool rotates_;
  std::unique_ptr<Game> game_;
  JointAction joint_;
  std::vector<std::unique_ptr<Player>> players_;  // The first, and then copies of the second.

  std::int64_t number_ = 0;
  bool playing_ = false;
  bool awaits_second_ = false;  // In a game for one, the second player has yet to finish.
  Transcript transcript_;
  Rng rng_;
  int steps_ = 0;
  double own_return_ = 0;
  int length_ = 0;
};

LiveMatch::LiveMatch(const GameType& type, const PlayerFactory& first, const PlayerFactory& second,
                     const MatchOptions& options, int threads, Sink sink)
    : sink_(std::move(sink)) {
  require_range("games", options.games, 1, std::numeric_limits<int>::max());
  std::vector<std::unique_ptr<Actor>> referees(std::min(resolve_threads(threads), options.games));
  for (auto& referee : referees) {
    referee = std::make_unique<Referee>(*this, type, std::array{first, second}, options);
  }
  context_ = std::make_unique<Context>(std::vector<Channel>{}, std::move(referees), threads);
}

MatchResult LiveMatch::result() const {
  const std::scoped_lock lock(mutex_);
  return result_;
}

}  // namespace elf
