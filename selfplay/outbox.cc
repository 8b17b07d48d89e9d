#include "selfplay/outbox.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "elf_core/error.h"
#include "selfplay/replay_buffer.h"

namespace elf {

Outbox::Outbox(GameType type, float search_share, std::int64_t most_bytes)
    : type_(std::move(type)),
      search_share_(search_share),
      specs_(position_specs(type_.spec())),
      most_rows_(static_cast<std::int64_t>(
          std::ceil(static_cast<double>(most_bytes) / row_bytes(specs_)))) {
  require_range("the search value's share", search_share, 0, 1);
  require(most_bytes > 0, "an outbox cannot have {} bytes", most_bytes);
}

void Outbox::add(const Episode& episode) {
  Table positions = positions_of(type_, episode, search_share_);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return closed_ || !full(); });
  if (closed_) return;
  rows_ += std::max<std::int64_t>(positions.rows(), 1);
  games_.push_back({std::move(positions), episode.seed, episode.outcome});
  if (full()) changed_.notify_all();
}

Outbox::Parcel Outbox::take(Seconds timeout) {
  std::unique_lock lock(mutex_);
  // Even a wait of no time would cost a system call.
  if (timeout.count() > 0) changed_.wait_for(lock, timeout, [this] { return closed_ || full(); });
  const std::vector<Finished> games = std::exchange(games_, {});
  rows_ = 0;
  lock.unlock();
  changed_.notify_all();

  std::int64_t rows = 0;
  for (const Finished& game : games) rows += game.positions.rows();
  Parcel parcel{Table(specs_, rows), {}, 0};
  std::int64_t next = 0;
  for (const auto& [positions, seed, outcome] : games) {
    for (std::int64_t row = 0; row < positions.rows(); ++row) {
      parcel.positions.set_row(next++, positions.row(row));
    }
    parcel.seeds.push_back(seed);
    parcel.first_player_return += outcome;
  }
  return parcel;
}

void Outbox::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace elf
