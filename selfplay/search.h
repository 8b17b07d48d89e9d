#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "elf_core/registry.h"
#include "selfplay/sequential_halving.h"
#include "selfplay/tree.h"

namespace elf {

// How moves are chosen at the root. Below it, the first two both use PUCT.
enum class Rule : std::uint8_t {
  kPuct,
  kGumbel,  // Sequential halving, which improves the policy even with few simulations.
  kUct,     // UCB1 throughout, without priors.
};

// "puct" or "gumbel".
Rule parse_rule(std::string_view name);

struct SearchOptions {
  Rule rule = Rule::kGumbel;
  float exploration = 1.5F;
  float unvisited_penalty = 0.1F;  // An unvisited move is worth its parent's mean less this.
  int considered_moves = 16;       // Gumbel: the moves that enter the first round.
  float value_scale = 0.3F;        // Gumbel: logits gain value_scale × (50 + most visits) × q.
  float noise_share = 0.25F;       // PUCT: the share of Dirichlet noise in exploring root priors.
  std::size_t most_nodes = Tree::kMaxNodes;  // A search ends when its tree is full.
};

struct SearchResult {
  int move = 0;
  float value = 0;  // For the player to move.
  bool proven = false;
  std::vector<int> moves{};     // The legal ones.
  std::vector<float> policy{};  // For each of `moves`.
};

// Monte Carlo tree search that stops whenever it needs an evaluation, so that leaves from many
// searches can share a batch:
//
//   search.begin(simulations);
//   while (search.running()) {
//     if (const TurnGame* leaf = search.simulate()) search.evaluate(logits(*leaf), value(*leaf));
//   }
class Search {
 public:
  static constexpr int kMaxSimulations = 1'000'000;

  Search(const GameType& type, const SearchOptions& options);

  // Forgets the tree. All the search's chance comes from `seed`.
  void reset(const TurnGame& position, std::uint64_t seed);
  // Plays a move, and keeps the tree below it.
  void play(int move);
  const TurnGame& position() const { return *root_; }
  const Tree& tree() const { return tree_; }
  Rng& rng() { return rng_; }

  // Starts `simulations` more, not counting the root's own evaluation. `explore` adds noise at the
  // root. The search ends early if it proves the root.
  void begin(int simulations, bool explore = false);
  bool running() const;
  // Runs one simulation. If it returns a leaf, `evaluate` must come next.
  const TurnGame* simulate() {
    return descend(leaf_) == Descent::kOpened ? leaf_.position.get() : nullptr;
  }
  // `logits` has an entry for each of the game's moves, or none for even priors. `value` is for
  // the player to move.
  void evaluate(std::span<const float> logits, float value) { evaluate(leaf_, logits, value); }

  // The same for a caller with many leaves at once. Until it is evaluated, each counts as a loss
  // on its path, which steers the next descent elsewhere.
  struct Leaf {
    std::unique_ptr<TurnGame> position;
    std::vector<int> path{};
  };
  enum class Descent : std::uint8_t {
    kOpened,   // The leaf needs `evaluate`.
    kSettled,  // Its value was known.
    kBlocked,  // It came to a leaf that still waits, and did nothing.
  };
  Descent descend(Leaf& leaf);
  void evaluate(const Leaf& leaf, std::span<const float> logits, float value);

  int simulations_run() const { return simulations_run_; }
  SearchResult result();

 private:
  void prepare_root();
  int choose_at_root();
  int choose_by_puct(const Node& node, std::span<const float> priors = {}) const;
  int choose_by_uct(const Node& node);
  float root_q(const Node& child) const;
  float improved_logit(int child) const;
  float gumbel_score(int child) const { return improved_logit(child) + noise_[child]; }
  void update_value_weight();
  void weigh_proven_root(SearchResult& result) const;

  SearchOptions options_;
  std::unique_ptr<TurnGame> root_;
  Leaf leaf_;
  Tree tree_;
  Rng rng_;
  int simulations_ = 0;
  int simulations_run_ = 0;
  bool explore_ = false;

  // By child of the root.
  std::vector<float> log_priors_;
  std::vector<float> noise_;  // Gumbel: added to the logits. PUCT: the priors, with noise mixed in.
  float value_weight_ = 0;    // Gumbel: what a unit of q adds to a logit.
  SequentialHalving halving_;
};

}  // namespace elf
