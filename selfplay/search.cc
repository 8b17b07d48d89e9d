#include "selfplay/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kSmallestPrior = 1e-30F;
constexpr float kDirichletConcentration = 10;  // Shared among the legal moves.
constexpr float kVisitOffset = 50;
constexpr int kMostWaiting = std::numeric_limits<decltype(Node::waiting)>::max();

void normalise(std::vector<float>& weights) {
  const float total = std::reduce(weights.begin(), weights.end());
  for (float& weight : weights) weight /= total;
}

// The child with the best score, among those not proven lost. An unproven node has one.
template <class Score>
int best_child(const Node& node, std::span<const Node> children, const Score& score) {
  int best = 0;
  float best_score = -kInfinity;
  for (int index = 0; index < std::ssize(children); ++index) {
    const float value = node.loses_by(children[index]) ? -kInfinity : score(children[index], index);
    if (value > best_score) {
      best = index;
      best_score = value;
    }
  }
  return best;
}

}  // namespace

Rule parse_rule(std::string_view name) {
  const std::string word = lower_case(name);
  require(word == "puct" || word == "gumbel", "unknown root rule '{}' (rules: puct, gumbel)", name);
  return word == "puct" ? Rule::kPuct : Rule::kGumbel;
}

Search::Search(const GameType& type, const SearchOptions& options)
    : options_(options),
      root_(type.create_turn_game()),
      leaf_{type.create_turn_game()},
      tree_(options.most_nodes) {
  require_range("a searched game's number of moves", type.spec().mask_size(), 1, Tree::kMaxMoves);
  require_range("exploration", options.exploration, 0, 1000);
  require_range("unvisited_penalty", options.unvisited_penalty, -2, 2);
  require_range("considered_moves", options.considered_moves, 1, Tree::kMaxMoves);
  require_range("value_scale", options.value_scale, 0, 1000);
  require_range("noise_share", options.noise_share, 0, 1);
}

void Search::reset(const TurnGame& position, std::uint64_t seed) {
  root_->copy_from(position);
  tree_.clear();
  rng_ = Rng(seed);
}

void Search::play(int move) {
  root_->play(move);
  tree_.reroot(move);
}

void Search::begin(int simulations, bool explore) {
  require_range("simulations", simulations, 0, kMaxSimulations);
  require(!root_->over(), "cannot search a finished game");
  simulations_ = simulations;
  simulations_run_ = 0;
  explore_ = explore;
  if (tree_.root().children > 0 && !tree_.root().proven) prepare_root();
}

bool Search::running() const {
  const Node& root = tree_.root();
  return root.children == 0 || (!root.proven && simulations_run_ < simulations_ && !tree_.full());
}

Search::Descent Search::descend(Leaf& leaf) {
  auto& [position, path] = leaf;
  position->copy_from(*root_);
  path.assign(1, 0);
  int index = 0;
  while (tree_[index].children > 0 && !tree_[index].proven) {
    const Node& node = tree_[index];
    if (node.visits == 0 || node.waiting == kMostWaiting) return Descent::kBlocked;
    if (options_.rule == Rule::kUct) {
      index = node.first_child + choose_by_uct(node);
    } else {
      index = node.first_child + (index == 0 ? choose_at_root() : choose_by_puct(node));
    }
    path.push_back(index);
    position->play(tree_[index].move);
  }
  if (index != 0) ++simulations_run_;

  if (tree_[index].proven) {
    tree_.back_up(path, tree_[index].value);
    return Descent::kSettled;
  }
  tree_.open(index, *position);
  if (tree_[index].proven) {
    tree_.back_up_proof(path);
    return Descent::kSettled;
  }
  for (const int step : path) ++tree_[step].waiting;
  return Descent::kOpened;
}

void Search::evaluate(const Leaf& leaf, std::span<const float> logits, float value) {
  // A node that was proven in the meantime has an exact value, which hides all below it.
  std::span<const int> heard = leaf.path;
  for (std::size_t depth = 0; depth < leaf.path.size(); ++depth) {
    Node& step = tree_[leaf.path[depth]];
    --step.waiting;
    if (step.proven) heard = std::span(leaf.path).subspan(depth + 1);
  }
  Node& node = tree_[leaf.path.back()];
  const std::span<Node> children = tree_.children(node);
  float total = 0;
  float highest = -kInfinity;
  if (!logits.empty()) {
    for (const Node& child : children) highest = std::max(highest, logits[child.move]);
  }
  for (Node& child : children) {
    total += child.prior = logits.empty() ? 1 : std::exp(logits[child.move] - highest);
  }
  if (!std::isfinite(total) || !std::isfinite(value)) {
    fail("the model's {} is not finite", std::isfinite(value) ? "policy" : "value");
  }
  const float scale = 1 / total;
  value = std::clamp(value, -1.0F, 1.0F);
  for (Node& child : children) {
    child.prior *= scale;
    if (child.proven) value = std::max(value, node.view(child.value));  // That much is in hand.
  }
  node.estimate = node.view(value);
  tree_.back_up(heard, node.estimate);
  if (leaf.path.size() == 1) prepare_root();
}

void Search::prepare_root() {
  const auto children = tree_.children(tree_.root());
  const auto count = static_cast<int>(children.size());
  noise_.clear();
  if (options_.rule == Rule::kGumbel) {
    log_priors_.clear();
    for (const Node& child : children) {
      log_priors_.push_back(std::log(std::max(child.prior, kSmallestPrior)));
      noise_.push_back(explore_ ? -std::log(-std::log(rng_.uniform())) : 0);
    }
    // The first round samples from the prior alone, whatever a reused tree knows.
    value_weight_ = 0;
    halving_.begin(count, options_.considered_moves, simulations_,
                   [this](int child) { return gumbel_score(child); });
  } else if (explore_) {
    std::gamma_distribution<float> gamma(kDirichletConcentration / static_cast<float>(count));
    for (int child = 0; child < count; ++child) noise_.push_back(gamma(rng_) + kSmallestPrior);
    normalise(noise_);
    for (int child = 0; child < count; ++child) {
      noise_[child] = std::lerp(children[child].prior, noise_[child], options_.noise_share);
    }
  }
}

int Search::choose_at_root() {
  if (options_.rule == Rule::kPuct) return choose_by_puct(tree_.root(), noise_);
  update_value_weight();
  return halving_.next([this](int child) { return gumbel_score(child); });
}

int Search::choose_by_puct(const Node& node, std::span<const float> priors) const {
  const float reach = options_.exploration * std::sqrt(static_cast<float>(node.visits));
  const float unvisited = node.view(node.value) - options_.unvisited_penalty;
  return best_child(node, tree_.children(node), [&](const Node& child, int index) {
    float q = child.visits > 0 || child.proven ? node.view(child.value) : unvisited;
    const auto tries = static_cast<float>(child.visits + child.waiting);
    if (child.waiting > 0) q -= (q + 1) * static_cast<float>(child.waiting) / tries;
    const float prior = priors.empty() ? child.prior : priors[index];
    return q + reach * prior / (1 + tries);
  });
}

// Unvisited moves come first, in random order.
int Search::choose_by_uct(const Node& node) {
  const float reach = options_.exploration * std::sqrt(std::log(static_cast<float>(node.visits)));
  return best_child(node, tree_.children(node), [&](const Node& child, int /*index*/) {
    if (child.visits == 0) return 1e6F * (1 + rng_.uniform());
    return node.view(child.value) + reach / std::sqrt(static_cast<float>(child.visits));
  });
}

// An unvisited move is taken to be as good as the root.
float Search::root_q(const Node& child) const {
  const Node& root = tree_.root();
  return root.view(child.visits > 0 || child.proven ? child.value : root.value);
}

void Search::update_value_weight() {
  const Node& busiest = *std::ranges::max_element(tree_.children(tree_.root()), {}, &Node::visits);
  value_weight_ = options_.value_scale * (kVisitOffset + static_cast<float>(busiest.visits));
}

float Search::improved_logit(int child) const {
  const Node& node = tree_.children(tree_.root())[child];
  if (tree_.root().loses_by(node)) return -kInfinity;
  return log_priors_[child] + value_weight_ * root_q(node);
}

// The moves that reach the proven value share the policy. In a lost position, the move that took
// longest to refute is the likeliest to outlast the opponent's search.
void Search::weigh_proven_root(SearchResult& result) const {
  const Node& root = tree_.root();
  const bool lost = root.view(root.value) <= -1;
  for (const Node& child : tree_.children(root)) {
    const auto effort = static_cast<float>(1 + child.visits);
    const bool best = child.proven && child.value == root.value;
    result.policy.push_back(best ? (lost ? effort : 1 / effort) : 0);
  }
}

SearchResult Search::result() {
  const Node& root = tree_.root();
  const auto children = std::as_const(tree_).children(root);
  SearchResult result;
  result.proven = root.proven;
  for (const Node& child : children) result.moves.push_back(child.move);

  int choice = 0;
  if (root.proven) {
    weigh_proven_root(result);
    choice = static_cast<int>(std::ranges::max_element(result.policy) - result.policy.begin());
  } else if (options_.rule == Rule::kGumbel) {
    update_value_weight();
    for (int child = 0; child < std::ssize(children); ++child) {
      result.policy.push_back(improved_logit(child));
    }
    const auto mode = std::ranges::max_element(result.policy);
    const float highest = *mode;
    choice = explore_ ? halving_.winner([this](int child) { return gumbel_score(child); })
                      : static_cast<int>(mode - result.policy.begin());
    for (float& weight : result.policy) weight = std::exp(weight - highest);
  } else {
    // With no visit left standing, the priors decide.
    for (const Node& child : children) {
      const float weight =
          root.visits > 1 ? static_cast<float>(child.visits) : child.prior + kSmallestPrior;
      result.policy.push_back(root.loses_by(child) ? 0 : weight);
    }
    choice = best_child(root, children, [&](const Node& child, int index) {
      return result.policy[index] + root_q(child) / 4;  // The value breaks ties.
    });
  }
  normalise(result.policy);
  result.move = result.moves[choice];

  float expected = 0;
  for (int child = 0; child < std::ssize(children); ++child) {
    expected += result.policy[child] * root_q(children[child]);
  }
  result.value = root.proven ? root.view(root.value) + 0.0F : std::clamp(expected, -1.0F, 1.0F);
  return result;
}

}  // namespace elf
