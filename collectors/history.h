#pragma once

#include <vector>

#include "collectors/actor.h"
#include "collectors/frame_plan.h"

namespace elf {

// The last frames of each seat, in a ring. A seat's frames are numbered from 0, across episodes.
class History {
 public:
  // Frames `start` and on of one seat. Those before `earliest`, and those to come, are blank.
  struct Window {
    int seat;
    std::int64_t start;
    std::int64_t earliest;
  };

  History(const FramePlan& plan, int seats);

  std::int64_t count(int seat) const { return counts_[seat]; }

  // Adds a frame to each of `seats`, without its replies.
  void append(const Table& frames, std::span<const int> seats);
  // Completes the frames of the last `append`.
  void add_replies(const Table& frames, std::span<const int> seats);

  // Fills the slice with one window a row.
  void write(const FramePlan::Route& route, std::span<const Window> windows, const Slice& slice);

 private:
  std::int64_t row(int seat, std::int64_t number) const {
    return number % plan_.depth * std::ssize(counts_) + seat;
  }
  void record(const Table& frames, std::span<const int> seats, bool replies);

  const FramePlan& plan_;
  Table ring_;  // [depth][seats], and then one blank frame.
  std::vector<std::int64_t> counts_;
  std::vector<int> newest_rows_;
  std::vector<std::int64_t> rows_;
};

}  // namespace elf
