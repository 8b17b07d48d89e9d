#include "selfplay/tree.h"

#include <algorithm>
#include <ranges>

namespace elf {

void Tree::open(int index, const TurnGame& position) {
  thread_local std::vector<Candidate> candidates;
  position.survey(candidates);
  const std::size_t first = nodes_.size();
  // Each doubling copies the tree and holds it twice, while room that is not used costs nothing.
  constexpr std::size_t kLarge = 1 << 20;
  if (first >= kLarge) nodes_.reserve(most_nodes_ + kMaxMoves);
  nodes_.resize(first + candidates.size());
  Node& node = nodes_[index];
  node.first_child = static_cast<std::int32_t>(first);
  node.children = static_cast<std::uint16_t>(candidates.size());
  node.sign = position.mover() == 0 ? 1 : -1;
  Node* child = &nodes_[first];
  for (const auto& [move, ending] : candidates) {
    child->move = static_cast<std::uint16_t>(move);
    child->proven = ending.has_value();
    child->value = ending.value_or(0);
    ++child;
  }
  try_to_prove(node);
}

void Tree::try_to_prove(Node& node) {
  bool all_proven = true;
  float best = -1;
  for (const Node& child : children(node)) {
    all_proven = all_proven && child.proven;
    if (child.proven) best = std::max(best, node.view(child.value));
  }
  node.proven = all_proven || best >= 1;
  if (node.proven) node.value = node.view(best);
}

void Tree::back_up(std::span<const int> path, float value) {
  for (const int index : path) {
    Node& node = nodes_[index];
    node.value += (value - node.value) / static_cast<float>(++node.visits);
  }
}

void Tree::back_up_proof(std::span<const int> path) {
  for (const int index : std::views::reverse(path)) {
    Node& node = nodes_[index];
    if (!node.proven) try_to_prove(node);
    if (node.proven) {
      ++node.visits;
      continue;
    }
    // A proof overturns what its subtree has reported so far, so the mean is taken afresh.
    float total = node.estimate;
    node.visits = 1;
    for (const Node& child : children(node)) {
      if (node.loses_by(child)) continue;
      total += child.value * static_cast<float>(child.visits);
      node.visits += child.visits;
    }
    node.value = total / static_cast<float>(node.visits);
  }
}

void Tree::reroot(int move) {
  const auto options = children(nodes_[0]);
  const auto chosen = std::ranges::find(options, move, &Node::move);
  if (chosen == options.end()) {
    clear();
    return;
  }
  // A breadth-first copy, in which the copy is its own queue.
  thread_local std::vector<Node> kept;
  kept.assign(1, *chosen);
  for (std::size_t next = 0; next < kept.size(); ++next) {
    if (kept[next].children == 0) continue;
    const auto below = children(kept[next]);
    kept[next].first_child = static_cast<std::int32_t>(kept.size());
    kept.insert(kept.end(), below.begin(), below.end());
  }
  nodes_.swap(kept);
  if (nodes_.size() > most_nodes_ / 2) clear();  // The next search needs room.
}

}  // namespace elf
