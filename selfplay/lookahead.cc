#include "selfplay/lookahead.h"

#include <cmath>

#include "elf_core/error.h"

namespace elf {
namespace {

constexpr double kExploration = 0.7;
constexpr double kDiscount = 0.995;  // For each decision, so that an earlier win is a better one.

}  // namespace

Lookahead::Lookahead(const GameType& type, int simulations)
    : players_(type.spec().players),
      simulations_(std::max(simulations, 1)),
      script_(type, first_script(type)),
      joint_(type.spec()),
      legal_(type.spec().mask_size()) {
  require(type.spec().has_single_choice() && type.create()->clone(),
          "rollout needs a game that can be copied and whose action is one choice, unlike {}",
          type.name());
}

void Lookahead::decide(const Game& game, int player, Rng& rng, Decision decision) {
  root_ = {};
  for (int count = 0; count < simulations_; ++count) simulate(*game.clone(), player, root_, rng);
  const auto merit = [](const Branch& branch) { return std::pair(branch.visits, branch.total); };
  decision.choices[0] = std::ranges::max_element(root_.branches, {}, merit)->choice;
}

Thought Lookahead::thought() const {
  Thought thought{.value = root_.total / root_.visits};
  for (const auto& [choice, visits, total, branches] : root_.branches) {
    if (visits == 0) continue;
    thought.options.push_back({.choice = choice, .visits = visits, .value = total / visits});
  }
  return thought;
}

void Lookahead::simulate(Game& game, int player, Branch& root, Rng& rng) {
  std::vector<Branch*> path = {&root};
  double earned = 0;
  for (double weight = 1; game.status() == Status::kRunning;) {
    for (int seat = 0; seat < players_; ++seat) {
      if (!contains(game.acting(), seat)) continue;
      weight *= seat == player ? kDiscount : 1;
      if (seat == player && (path.size() == 1 || path.back()->visits > 0)) {
        joint_.of(seat).choices[0] =
            path.emplace_back(&choose(game, player, *path.back(), rng))->choice;
      } else {
        script_.decide(game, seat, rng, joint_.of(seat));
      }
    }
    std::array<float, kMaxPlayers> rewards{};
    game.step(joint_.all(), std::span(rewards).first(players_));
    earned += weight * rewards[player];
  }
  for (Branch* branch : path) {
    ++branch->visits;
    branch->total += earned;
  }
}

Lookahead::Branch& Lookahead::choose(const Game& game, int player, Branch& parent, Rng& rng) {
  game.write_mask(player, legal_);
  if (parent.branches.empty()) {
    parent.branches.resize(legal_.size());
    for (int choice = 0; choice < std::ssize(legal_); ++choice)
      parent.branches[choice].choice = choice;
  }
  const double reach = kExploration * std::sqrt(std::log(1 + parent.visits));
  Branch* best = parent.branches.data();
  double best_score = -std::numeric_limits<double>::infinity();
  for (Branch& branch : parent.branches) {
    if (legal_[branch.choice] == 0) continue;
    const double score = branch.visits == 0
                             ? 1e30 * rng.uniform()
                             : branch.total / branch.visits + reach / std::sqrt(branch.visits);
    if (score > best_score) std::tie(best, best_score) = std::pair(&branch, score);
  }
  return *best;
}

}  // namespace elf
