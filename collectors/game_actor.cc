#include "collectors/game_actor.h"

#include <cmath>

#include "collectors/copy_rows.h"

namespace elf {
namespace {

// The first of `count` rows from `row` that holds a number that is not finite.
std::optional<ActionSpace::Fault> find_non_finite(const Table& table, std::size_t key, int row,
                                                  int count) {
  return visit_dtype(table.specs()[key].dtype, [&]<class T>(T) {
    std::optional<ActionSpace::Fault> fault;
    if constexpr (std::is_floating_point_v<T>) {
      const std::size_t width = table.row(row).get<T>(key).size();
      const std::span values(table.data<const T>(key, row), width * count);
      const auto bad = std::ranges::find_if_not(values, [](T x) { return std::isfinite(x); });
      if (bad != values.end()) {
        fault = {static_cast<int>((bad - values.begin()) / width),
                 fmt::format("it holds {}", *bad)};
      }
    }
    return fault;
  });
}

}  // namespace

GameActor::GameActor(std::shared_ptr<const FramePlan> plan, std::unique_ptr<GameSet> games,
                     int first_game, int count, const GameRun& run)
    : plan_(std::move(plan)),
      games_(count),
      frames_(*plan_, std::move(games), first_game, count, run),
      history_(*plan_, count * plan_->players),
      route_(plan_->routes.size() - 1) {
  for (const Route& each : plan_->routes) {
    progress_.push_back({std::vector<std::int64_t>(each.history > 1 ? frames_.table().rows() : 0)});
  }
}

Request GameActor::advance() {
  while (request_end_ == seats_.size()) {
    const bool decided = route().decides();
    if (++route_ == plan_->routes.size()) {
      if (!playing_) return {Request::kDone};
      if (decided) history_.add_replies(frames_.table(), frames_.due());
      playing_ = frames_.advance();
      history_.append(frames_.table(), frames_.due());
      route_ = 0;
    } else if (decided && !route().decides()) {
      history_.add_replies(frames_.table(), frames_.due());
    }
    select_rows();
    if (route_ == 0 && frames_.due().empty()) return {Request::kYield};
  }
  return request_rows();
}

std::string GameActor::name_of(int seat) const {
  return fmt::format("game {}", *frames_.table().data<std::int32_t>(FramePlan::kGame, seat));
}

void GameActor::select_rows() {
  const Route& to = route();
  const Table& frames = frames_.table();
  const auto* players = frames.data<const std::int32_t>(FramePlan::kPlayer);
  const auto* steps = frames.data<const std::int32_t>(FramePlan::kStep);
  seats_.clear();
  windows_.clear();
  requested_ = request_end_ = 0;
  if (to.history == 1 && to.players == ~PlayerSet{0}) {
    seats_.assign(frames_.due().begin(), frames_.due().end());
    return;
  }
  for (const int seat : frames_.due()) {
    if (!contains(to.players, players[seat])) continue;
    const std::int64_t count = history_.count(seat);
    if (to.history > 1 && to.decides()) {
      windows_.push_back({seat, count - to.history, count - 1 - steps[seat]});
    } else if (to.history > 1) {
      std::int64_t& start = progress_[route_].window_starts[seat];
      if (count < start + to.history) continue;
      windows_.push_back({seat, start, start});
      start += to.history - to.overlap;
    }
    seats_.push_back(seat);
  }
  if (!playing_ && to.history > 1 && !to.decides()) select_last_rows();
}

// The frames that are left over when the games end.
void GameActor::select_last_rows() {
  for (int seat = 0; seat < frames_.table().rows(); ++seat) {
    const std::int64_t start = progress_[route_].window_starts[seat];
    const std::int64_t sent = start > 0 ? start + route().overlap : 0;
    if (!contains(route().players, seat % plan_->players) || history_.count(seat) == sent) continue;
    windows_.push_back({seat, start, start});
    seats_.push_back(seat);
  }
}

Request GameActor::request_rows() {
  requested_ = request_end_;
  Request request{route().channel, static_cast<int>(seats_.size() - requested_)};
  if (route().lockstep) {
    int& left = progress_[route_].rows_before_pause;
    if (left == 0) left = games_ * std::min(std::popcount(route().players), plan_->players);
    request.rows = std::min(request.rows, left);
    left -= request.rows;
    request.hold = left == 0;
  }
  request_end_ += request.rows;
  return request;
}

void GameActor::write(const Slice& slice) {
  if (route().history > 1) {
    history_.write(route(), std::span(windows_).subspan(requested_ + slice.offset, slice.count),
                   slice);
    return;
  }
  with_rows(seats_of(slice), [&](auto seats) {
    for (std::size_t input = 0; input < route().inputs.size(); ++input) {
      copy_rows(frames_.table().column(route().inputs[input]), seats,
                slice.batch.inputs.column(input), RowsFrom(slice.first), slice.count);
    }
  });
}

void GameActor::check(const Slice& slice) const {
  const std::span<const int> seats = seats_of(slice);
  const bool consecutive = seats.back() - seats.front() + 1 == slice.count;
  const int stride = consecutive ? slice.count : 1;
  for (std::size_t reply = 0; reply < route().replies.size(); ++reply) {
    for (int row = 0; row < slice.count; row += stride) {
      check_key(slice, reply, seats.subspan(row, stride), slice.first + row);
    }
  }
}

// `seats` are consecutive, and lie in the batch from `row` on.
void GameActor::check_key(const Slice& slice, std::size_t reply, std::span<const int> seats,
                          int row) const {
  const Table& frames = frames_.table();
  const Table& replies = slice.batch.replies;
  const auto count = static_cast<int>(seats.size());
  const auto* legal = frames.data<const std::uint8_t>(FramePlan::kLegal, seats[0]);
  const auto fault = route().replies[reply] == FramePlan::kAction
                         ? plan_->space.find_illegal(replies.data<std::int32_t>(reply, row),
                                                     plan_->masked ? legal : nullptr,
                                                     &frames_.acting()[seats[0]], count)
                         : find_non_finite(replies, reply, row, count);
  if (!fault) return;
  fail("channel '{}': the reply '{}' for {} is unfit: {}", plan_->channels[route().channel].name,
       replies.specs()[reply].name, name_of(seats[fault->row]), fault->text);
}

void GameActor::read(const Slice& slice) {
  with_rows(seats_of(slice), [&](auto seats) {
    for (std::size_t reply = 0; reply < route().replies.size(); ++reply) {
      copy_rows(slice.batch.replies.column(reply), RowsFrom(slice.first),
                frames_.table().column(route().replies[reply]), seats, slice.count);
    }
  });
}

}  // namespace elf
