#include "selfplay/self_play.h"

#include <random>

#include "elf_core/error.h"

namespace elf {
namespace {

class SelfPlayJob final : public Job {
 public:
  SelfPlayJob(const GameType& type, const SearchOptions& search, SelfPlayOptions options,
              EpisodeSink sink)
      : options_(std::move(options)),
        samples_moves_(search.rule != Rule::kGumbel),
        sink_(std::move(sink)),
        opening_(type.create_turn_game()),
        search_(type, search) {}

  void start(std::int64_t number) override {
    episode_ = {};
    episode_.number = number;
    rng_ = Rng(options_.seed, episode_.number);
    episode_.seed = rng_() >> 11;  // 53 bits, which any JSON reader keeps exact.
    const int length = rng_.below(options_.opening_moves + 1);
    episode_.moves = play_random_opening(*opening_, episode_.seed, length, rng_);
    search_.reset(*opening_, rng_());
    may_resign_ = options_.resignation && !options_.resignation->plays_out(rng_);
  }

  std::optional<Turn> next_turn() override {
    if (!episode_.decisions.empty()) play_result();
    const TurnGame& game = search_.position();
    if (game.over()) {
      episode_.outcome = game.outcome();
      if (options_.resignation && !may_resign_) options_.resignation->learn_from(episode_);
      sink_(std::move(episode_));
      return std::nullopt;
    }
    const bool full = !episode_.resigned && rng_.uniform() >= options_.fast_share;
    const int simulations = full ? options_.simulations : options_.fast_simulations;
    episode_.decisions.push_back({{}, game.mover(), full});
    search_.begin(episode_.resigned ? 0 : simulations, full);
    return Turn{&search_, 0};
  }

 private:
  void play_result() {
    SearchResult& result = episode_.decisions.back().search = search_.result();
    if (samples_moves_ && std::ssize(episode_.decisions) <= options_.sampled_moves) {
      std::discrete_distribution<int> draw(result.policy.begin(), result.policy.end());
      result.move = result.moves[draw(rng_)];
    }
    episode_.moves.push_back(result.move);
    search_.play(result.move);
    if (may_resign_ && options_.resignation->resigns(episode_)) episode_.resigned = true;
  }

  SelfPlayOptions options_;
  bool samples_moves_;  // Gumbel's noise has already sampled its move.
  EpisodeSink sink_;
  std::unique_ptr<TurnGame> opening_;
  Search search_;
  Rng rng_;
  Episode episode_;
  bool may_resign_ = false;
};

}  // namespace

std::unique_ptr<SearchRun> start_self_play(const GameType& type, const Agent& agent,
                                           const SelfPlayOptions& options, const RunOptions& run,
                                           const EpisodeSink& sink) {
  require(agent.searches(), "self-play needs a model, and '{}' is none", agent.script);
  require_range("games", options.games, 1, SearchRun::kEndless);
  require_range("fast_simulations", options.fast_simulations, 0, Search::kMaxSimulations);
  require_range("fast_share", options.fast_share, 0, 1);
  require_range("opening_moves", options.opening_moves, 0, 1'000'000);
  return std::make_unique<SearchRun>(
      type, std::vector{agent}, options.games, options.simulations,
      [&] { return std::make_unique<SelfPlayJob>(type, agent.search, options, sink); }, run);
}

}  // namespace elf
