#include "collectors/history.h"

#include "collectors/copy_rows.h"

namespace elf {

History::History(const FramePlan& plan, int seats)
    : plan_(plan), ring_(plan.recorded_keys, std::int64_t{plan.depth} * seats + 1), counts_(seats) {
  std::ranges::fill(ring_.row(ring_.rows() - 1).get<std::int32_t>(FramePlan::kStep), -1);
}

void History::append(const Table& frames, std::span<const int> seats) {
  if (plan_.depth == 0) return;
  newest_rows_.resize(seats.size());
  for (std::size_t index = 0; index < seats.size(); ++index) {
    newest_rows_[index] = static_cast<int>(row(seats[index], counts_[seats[index]]++));
  }
  record(frames, seats, false);
}

void History::add_replies(const Table& frames, std::span<const int> seats) {
  if (plan_.depth > 0) record(frames, seats, true);
}

void History::record(const Table& frames, std::span<const int> seats, bool replies) {
  for (std::size_t key = 0; key < plan_.keys.size(); ++key) {
    if (plan_.replied[key] != replies) continue;
    copy_rows(frames.column(key), seats, ring_.column(key), newest_rows_.data(), seats.size());
  }
}

void History::write(const FramePlan::Route& route, std::span<const Window> windows,
                    const Slice& slice) {
  const std::int64_t blank = ring_.rows() - 1;
  rows_.resize(windows.size());
  for (int time = 0; time < route.history; ++time) {
    for (std::size_t index = 0; index < windows.size(); ++index) {
      const auto& [seat, start, earliest] = windows[index];
      const std::int64_t number = start + time;
      rows_[index] = number >= earliest && number < counts_[seat] ? row(seat, number) : blank;
    }
    const RowsFrom to(slice.batch.input_row(time, slice.first));
    for (std::size_t input = 0; input < route.inputs.size(); ++input) {
      const int key = route.inputs[input];
      const Row::Column column = slice.batch.inputs.column(input);
      if (plan_.replied[key] && route.decides() && time == route.history - 1) {
        std::memset(column.data + to.first * column.row_bytes, 0, slice.count * column.row_bytes);
      } else {
        copy_rows(ring_.column(key), rows_.data(), column, to, windows.size());
      }
    }
  }
}

}  // namespace elf
