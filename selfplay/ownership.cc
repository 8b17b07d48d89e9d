#include "selfplay/ownership.h"

#include <cmath>

#include "games/go/go.h"
#include "games/go/life.h"

namespace elf {
namespace {

constexpr int kGuidedLines = 16;
constexpr int kGuidedMoves = 48;
constexpr int kEndingsOfLine = 12;

// A draw from the policy, by Gumbel's trick. Passing waits until nothing else is sensible, so that
// dead stones are captured.
int draw_sensible_move(const go::Go& game, std::span<const float> logits, Rng& rng) {
  const go::Position& position = game.position();
  int best = position.index_of(go::kPass);
  float best_score = -std::numeric_limits<float>::infinity();
  for (const int move : game.legal_moves()) {
    const go::Point point = position.point_of(move);
    const float score = logits[move] - std::log(-std::log(rng.uniform()));
    if (score > best_score && point != go::kPass &&
        go::is_sensible(position.board(), {position.mover(), point})) {
      std::tie(best, best_score) = std::pair(move, score);
    }
  }
  return best;
}

}  // namespace

std::vector<double> expected_ownership(const GameType& type, const TurnGame& game,
                                       const Agent& agent, const std::function<bool()>& stop) {
  std::vector<go::Go> lines(kGuidedLines, go::as_go(game));
  Rng rng(lines[0].position().board().hash());
  Batch batch{.inputs = Table(type.spec().observations, kGuidedLines),
              .replies = Table(Evaluator::replies(type.spec()), kGuidedLines),
              .rows = kGuidedLines};
  for (int count = 0; agent.evaluator && count < kGuidedMoves; ++count) {
    if (stop()) return {};
    for (int row = 0; row < kGuidedLines; ++row) {
      lines[row].observe(lines[row].mover(), batch.inputs.row(row));
    }
    agent.evaluator->evaluate(batch);
    for (int row = 0; row < kGuidedLines; ++row) {
      const auto logits = batch.replies.row(row).get<const float>(Evaluator::kPolicy);
      if (!lines[row].over()) lines[row].play(draw_sensible_move(lines[row], logits, rng));
    }
  }

  std::vector<double> mean(element_count(type.spec().board));
  for (const go::Go& line : lines) {
    if (stop()) return {};
    for (int count = 0; count < kEndingsOfLine; ++count) {
      go::Position end = line.position();
      if (!line.over()) go::play_out(end, rng);
      std::ranges::transform(mean, end.board().owners(), mean.begin(), std::plus{});
    }
  }
  for (double& owner : mean) owner /= kGuidedLines * kEndingsOfLine;
  return mean;
}

}  // namespace elf
