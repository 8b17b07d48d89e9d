#include "collectors/frames.h"

#include <utility>

#include "collectors/copy_rows.h"

namespace elf {

using enum FramePlan::Key;

Frames::Frames(const FramePlan& plan, std::unique_ptr<GameSet> games, int first_game, int count,
               const GameRun& run)
    : plan_(plan),
      games_(std::move(games)),
      episode_limit_(run.episodes),
      live_games_(count),
      table_(plan.keys, std::int64_t{count} * plan.players),
      acting_(table_.rows()),
      step_rewards_(table_.rows()),
      unreported_rewards_(table_.rows()),
      episodes_(count),
      due_(table_.rows()) {
  std::fill_n(table_.data<std::uint8_t>(kLegal), table_.rows() * plan.space.mask_size(), 1);
  for (int seat = 0; seat < table_.rows(); ++seat) {
    table_.data<std::int32_t>(kGame)[seat] = first_game + seat / plan.players;
    table_.data<std::int32_t>(kPlayer)[seat] = seat % plan.players;
  }
  for (int game = 0; game < count; ++game)
    queue_start(game, first_seed(run.seed, first_game + game));
}

bool Frames::advance() {
  const GameSet::Views views{table_.row(0).from(kObservations),
                             table_.data<std::uint8_t>(kLegal),
                             step_rewards_.data(),
                             table_.data<std::uint8_t>(kTerminated),
                             table_.data<std::uint8_t>(kTruncated),
                             acting_.data()};
  if (std::exchange(started_, true)) {
    starts_.clear();
    for (const int game : ended_) {
      if (episode_limit_ > 0 && ++episodes_[game] == episode_limit_) {
        retire(game);
      } else {
        queue_start(game, next_seed(*table_.data<std::uint64_t>(kSeed, first_seat(game))));
      }
    }
    ended_.clear();
    plan_.space.clip(table_.data<float>(kRealAction), static_cast<int>(table_.rows()));
    games_->step({table_.data<std::int32_t>(kAction), table_.data<float>(kRealAction)}, views,
                 ended_);
  }
  games_->reset(starts_, views);
  make_frames();
  return live_games_ > 0;
}

void Frames::queue_start(int game, std::uint64_t seed) {
  starts_.push_back({game, seed});
  for (int seat = first_seat(game); seat < first_seat(game + 1); ++seat) {
    *table_.data<std::uint64_t>(kSeed, seat) = seed;
    *table_.data<std::int32_t>(kStep, seat) = -1;
    *table_.data<float>(kEpisodeReturn, seat) = 0;
    for (const auto& [from, to] : plan_.carried) {
      std::ranges::fill(table_.row(seat).get<std::byte>(from), std::byte{0});
    }
  }
}

// Its seats are never due again.
void Frames::retire(int game) {
  --live_games_;
  for (const int key : {kTerminated, kTruncated}) {
    std::fill_n(table_.data<std::uint8_t>(key, first_seat(game)), plan_.players, 0);
  }
}

void Frames::make_frames() {
  const auto* terminated = table_.data<const std::uint8_t>(kTerminated);
  const auto* truncated = table_.data<const std::uint8_t>(kTruncated);
  auto* rewards = table_.data<float>(kReward);
  auto* returns = table_.data<float>(kEpisodeReturn);
  auto* steps = table_.data<std::int32_t>(kStep);
  std::size_t count = 0;
  for (int seat = 0, seats = static_cast<int>(table_.rows()); seat < seats; ++seat) {
    unreported_rewards_[seat] += step_rewards_[seat];
    if ((acting_[seat] | terminated[seat] | truncated[seat]) == 0) continue;
    rewards[seat] = std::exchange(unreported_rewards_[seat], 0);
    returns[seat] += rewards[seat];
    ++steps[seat];
    due_[count++] = seat;
  }
  due_count_ = count;

  for (const auto& [from, to] : plan_.carried) {
    with_rows(due(), [&, from = from, to = to](auto seats) {
      copy_rows(table_.column(from), seats, table_.column(to), seats, count);
    });
  }
  if (!plan_.needs_noise) return;
  const auto* seeds = table_.data<const std::uint64_t>(kSeed);
  const auto* players = table_.data<const std::int32_t>(kPlayer);
  auto* noise = table_.data<std::uint64_t>(kNoise);
  for (const int seat : due()) {
    noise[seat] = Rng(~seeds[seat], std::int64_t{steps[seat]} * kMaxPlayers + players[seat])();
  }
}

}  // namespace elf
