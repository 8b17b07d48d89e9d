#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "elf_core/turn_game.h"

namespace elf {

// A position, and the move that led to it. All values are player 0's; multiply by the parent's
// `sign` for the view of the player who chooses.
//
// An open, unproven node averages its own estimate and its children, weighted by visits. A child
// that is proven lost counts for nothing, since nobody would play it:
//   visits = 1 + Σ child.visits, over the children that are not lost.
struct Node {
  float prior = 0;
  float value = 0;     // The mean, or the exact value once proven.
  float estimate = 0;  // The evaluator's own.
  std::int32_t visits = 0;
  std::int32_t first_child = 0;
  std::uint16_t children = 0;  // 0 until opened, and for a finished game.
  std::uint16_t move = 0;
  std::uint16_t waiting = 0;  // Leaves at or below it that await their evaluation.
  std::int8_t sign = 0;       // 1 where player 0 is to move, -1 for player 1.
  bool proven = false;

  float view(float value_for_player_0) const {
    return static_cast<float>(sign) * value_for_player_0;
  }
  bool loses_by(const Node& child) const { return child.proven && view(child.value) <= -1; }
};

// Nodes in one array, with each node's children side by side. Node 0 is the root.
class Tree {
 public:
  static constexpr int kMaxMoves = std::numeric_limits<decltype(Node::children)>::max();
  static constexpr std::size_t kMaxNodes = std::size_t{1} << 25;

  explicit Tree(std::size_t most_nodes = kMaxNodes) : most_nodes_(most_nodes) { clear(); }

  void clear() { nodes_.assign(1, Node{}); }
  bool full() const { return nodes_.size() >= most_nodes_; }

  Node& operator[](int index) { return nodes_[index]; }
  const Node& root() const { return nodes_[0]; }
  std::span<Node> children(const Node& node) { return {&nodes_[node.first_child], node.children}; }
  std::span<const Node> children(const Node& node) const {
    return {&nodes_[node.first_child], node.children};
  }

  // Adds the children of a running position. Moves that end the game are proven at once, and may
  // prove the node. Invalidates references to nodes.
  void open(int index, const TurnGame& position);

  // Counts a visit along `path`, from the root to a leaf that is worth `value`.
  void back_up(std::span<const int> path, float value);
  // The same for a leaf that has just been proven. The proof climbs as far as it holds.
  void back_up_proof(std::span<const int> path);

  // Makes the child for `move` the root, and frees all that is not below it.
  void reroot(int move);

 private:
  void try_to_prove(Node& node);

  std::size_t most_nodes_;
  std::vector<Node> nodes_;
};

}  // namespace elf
