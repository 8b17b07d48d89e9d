#include "selfplay/resignation.h"

#include <algorithm>

#include "elf_core/error.h"

namespace elf {
namespace {

constexpr std::size_t kFewestGames = 100;
constexpr std::size_t kMostGames = 500;
constexpr float kHighestThreshold = -0.75F;
constexpr std::size_t kDecisionsHeard = 3;

// The best that the last few searches, up to the one at `index`, saw for that one's player.
float hope_at(const Episode& episode, std::size_t index) {
  if (index + 1 < kDecisionsHeard) return 1;
  const int player = episode.decisions[index].player;
  float hope = -1;
  for (const auto& decision :
       std::span(episode.decisions).subspan(index + 1 - kDecisionsHeard, kDecisionsHeard)) {
    hope =
        std::max(hope, decision.player == player ? decision.search.value : -decision.search.value);
  }
  return hope;
}

}  // namespace

Resignation::Resignation(float played_out_share, float mistaken_share)
    : played_out_share_(played_out_share), mistaken_share_(mistaken_share) {
  require_range("the share of games that are played out", played_out_share, 0, 1);
  require_range("the share of mistaken resignations", mistaken_share, 0, 1);
}

bool Resignation::resigns(const Episode& episode) const {
  return hope_at(episode, episode.decisions.size() - 1) < threshold_;
}

void Resignation::learn_from(const Episode& played_out) {
  float low = 1;
  for (std::size_t index = 0; index < played_out.decisions.size(); ++index) {
    const float side = played_out.decisions[index].player == 0 ? 1 : -1;
    if (side * played_out.outcome >= 0) low = std::min(low, hope_at(played_out, index));
  }
  const std::scoped_lock lock(mutex_);
  lows_.resize(std::min(lows_.size() + 1, kMostGames));
  lows_[games_++ % kMostGames] = low;
  if (lows_.size() < kFewestGames) return;
  std::vector<float> sorted = lows_;
  std::ranges::sort(sorted);
  const auto allowed =
      static_cast<std::size_t>(mistaken_share_ * static_cast<float>(sorted.size() - 1));
  threshold_ = std::min(sorted[allowed], kHighestThreshold);
}

}  // namespace elf
