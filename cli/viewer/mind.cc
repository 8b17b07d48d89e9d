#include "cli/viewer/mind.h"

#include "elf_core/error.h"
#include "models/model_evaluator.h"
#include "models/model_player.h"
#include "selfplay/gtp_player.h"
#include "selfplay/match.h"
#include "selfplay/shared_search.h"

namespace elf::cli::viewer {
namespace {

const TurnGame& as_turns(const Game& game) { return dynamic_cast<const TurnGame&>(game); }

// Searches each position afresh, so it need not follow the game.
class SearchMind final : public Mind {
 public:
  SearchMind(const GameType& type, const Agent& agent, const MindOptions& options)
      : agent_(agent), simulations_(options.simulations), shared_(type, agent, options.run) {}

  void decide(const Game& game, int /*player*/, Rng& rng, Decision decision,
              const Listener& listener) override {
    Search& search = shared_.search();
    search.reset(as_turns(game), rng());
    search.begin(simulations_);
    while (search.running()) {
      const Clock::time_point pause = Clock::now() + std::chrono::milliseconds(50);
      shared_.run([pause] { return Clock::now() > pause; });
      if (!listener(thought())) return;
    }
    decision.choices[0] = search.result().move;
  }

  Agent agent() const override { return agent_; }

 private:
  Thought thought() const {
    const Tree& tree = shared_.search().tree();
    const Node& root = tree.root();
    Thought thought{root.view(root.value)};
    for (const Node& child : tree.children(root)) {
      // A proof ends the search, perhaps before the move that gives it has had many visits.
      if (root.proven && (!child.proven || child.value != root.value)) continue;
      Thought::Option& option = thought.options.emplace_back(Thought::Option{child.move});
      option.visits = child.visits;
      if (agent_.evaluator && child.prior > 0) option.policy = child.prior;
      if (child.visits > 0 || child.proven) option.value = root.view(child.value);
    }
    return thought;
  }

  Agent agent_;
  int simulations_;
  SharedSearch shared_;
};

// A Player for each seat, since a recurrent model remembers what that seat has seen.
class PlayerMind final : public Mind {
 public:
  PlayerMind(const GameType& type, const PlayerFactory& factory) : players_(type.spec().players) {
    std::ranges::generate(players_, factory);
  }

  void start(const Game& /*game*/) override {
    for (const auto& player : players_) player->start_episode();
    decided_ = 0;
  }

  void follow(const Game& game, std::span<const Action> /*actions*/) override {
    for (int seat = 0; seat < std::ssize(players_); ++seat) {
      if (contains(game.acting() & ~decided_, seat)) players_[seat]->witness(game, seat);
    }
    decided_ = 0;
  }

  void decide(const Game& game, int player, Rng& rng, Decision decision,
              const Listener& listener) override {
    players_[player]->decide(game, player, rng, decision);
    decided_ |= PlayerSet{1} << player;
    listener(players_[player]->thought());
  }

 private:
  std::vector<std::unique_ptr<Player>> players_;
  PlayerSet decided_ = 0;  // In this step.
};

class EngineMind final : public Mind {
 public:
  explicit EngineMind(std::string command) : command_(std::move(command)) {}

  void start(const Game& game) override {
    // The answer to a question that was given up would be taken for that to the next.
    if (!engine_ || asked_) {
      engine_ = std::make_unique<GtpPlayer>(command_, Seconds(MatchOptions().engine_seconds));
    }
    engine_->start(as_turns(game));
    asked_ = false;
  }

  void follow(const Game& game, std::span<const Action> actions) override {
    if (std::exchange(asked_, false)) return;
    engine_->tell(as_turns(game), actions[as_turns(game).mover()].choices[0]);
  }

  void decide(const Game& game, int /*player*/, Rng& /*rng*/, Decision decision,
              const Listener& listener) override {
    static_assert(kResigns == GtpPlayer::kResigns);
    asked_ = true;
    std::optional<int> move;
    while (!move && listener({})) move = engine_->choose(as_turns(game));
    decision.choices[0] = move.value_or(kResigns);
  }

  bool gives_hints() const override { return false; }

 private:
  std::string command_;
  std::unique_ptr<GtpPlayer> engine_;
  bool asked_ = false;  // In this step.
};

}  // namespace

std::unique_ptr<Mind> Mind::create(const GameType& type, const std::string& name,
                                   const MindOptions& options) {
  require_range("simulations", options.simulations, 0, Search::kMaxSimulations);
  if (type.searchable()) {
    const Agent agent = make_agent(type, name, options.search, options.placement);
    if (agent.kind == Agent::Kind::kEngine) return std::make_unique<EngineMind>(agent.script);
    MindOptions own = options;
    if (!agent.evaluator) own.run.threads = 1;
    if (agent.searches()) return std::make_unique<SearchMind>(type, agent, own);
  }
  return std::make_unique<PlayerMind>(
      type, make_player(type, name, options.simulations, !options.sample, options.placement));
}

}  // namespace elf::cli::viewer
