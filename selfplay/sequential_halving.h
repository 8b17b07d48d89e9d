#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

namespace elf {

// Shares simulations among the root's children in rounds, and drops the worse half after each.
// From Danihelka et al., "Policy improvement by planning with Gumbel" (ICLR 2022).
class SequentialHalving {
 public:
  // Keeps the `considered` best of `children` children. `score(child)` may change between calls,
  // and is -infinity for a child that must not be visited.
  template <class Score>
  void begin(int children, int considered, int simulations, const Score& score) {
    all_children_ = children;
    considered_ = std::max(std::min(considered, simulations), 1);
    enlist(score);
    const auto rounds = std::bit_width(std::max<std::size_t>(contenders_.size(), 2) - 1);
    round_budget_ = simulations / static_cast<int>(rounds);
    start_round();
  }

  template <class Score>
  int next(const Score& score) {
    drop_barred(score);
    if (turns_left_ <= 0) {
      keep_best(std::max<std::size_t>((contenders_.size() + 1) / 2, 2), score);
      start_round();
    }
    --turns_left_;
    cursor_ %= contenders_.size();
    return contenders_[cursor_++];
  }

  template <class Score>
  int winner(const Score& score) {
    drop_barred(score);
    keep_best(1, score);
    return contenders_[0];
  }

 private:
  template <class Score>
  void enlist(const Score& score) {
    contenders_.clear();
    for (int child = 0; child < all_children_; ++child) {
      if (score(child) > kBarred) contenders_.push_back(child);
    }
    keep_best(considered_, score);
  }

  // If every contender is barred, the children that were dropped get another chance.
  template <class Score>
  void drop_barred(const Score& score) {
    std::erase_if(contenders_, [&](int child) { return score(child) <= kBarred; });
    if (contenders_.empty()) enlist(score);
  }

  template <class Score>
  void keep_best(std::size_t count, const Score& score) {
    std::ranges::sort(contenders_, {}, [&](int child) { return std::pair(-score(child), child); });
    contenders_.resize(std::min(count, contenders_.size()));
  }

  void start_round() {
    const auto size = static_cast<int>(contenders_.size());
    turns_left_ = std::max(round_budget_ / size, 1) * size;
    cursor_ = 0;
  }

  static constexpr float kBarred = -std::numeric_limits<float>::infinity();

  std::vector<int> contenders_;
  int all_children_ = 0;
  int considered_ = 0;
  int round_budget_ = 0;
  int turns_left_ = 0;
  std::size_t cursor_ = 0;
};

}  // namespace elf
