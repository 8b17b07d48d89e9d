#pragma once

#include <algorithm>
#include <optional>

namespace elf::cli::gtp {

// One player's time, in seconds, under Canadian byo-yomi: the main time, and then `stones` moves
// in each `period`. It runs by itself for a controller that sends no `time_left`.
class GameClock {
 public:
  GameClock() = default;
  // As in GTP, a period with no stones means no limit. So does no time at all.
  GameClock(double main, double period, int stones)
      : limited_(period > 0 ? stones > 0 : main > 0),
        period_(period),
        stones_(period > 0 ? stones : 0) {
    set_left(main, 0);
  }

  // With no stones, it is main time that is left.
  void set_left(double seconds, int stones) {
    left_ = seconds;
    stones_left_ = stones;
    if (stones == 0 && seconds <= 0 && stones_ > 0) start_period();
  }

  // How long to think, with about so many moves still to make.
  std::optional<double> budget(int moves) const {
    if (!limited_) return {};
    const double in_overtime = stones_ > 0 ? period_ / stones_ : 0;
    const double share = stones_left_ > 0 ? left_ / stones_left_ : left_ / moves + in_overtime;
    return std::max(kUsedShare * share - kLag, 0.0);
  }

  void spend(double seconds) {
    left_ -= seconds;
    if (stones_left_ == 0 && left_ < 0 && stones_ > 0) {
      left_ += period_;
      stones_left_ = stones_;
    }
    if (stones_left_ == 1) {
      start_period();
    } else if (stones_left_ > 1) {
      --stones_left_;
    }
  }

 private:
  static constexpr double kUsedShare = 0.9;
  static constexpr double kLag = 0.1;

  void start_period() {
    left_ = period_;
    stones_left_ = stones_;
  }

  bool limited_ = false;
  double period_ = 0;
  int stones_ = 0;
  double left_ = 0;
  int stones_left_ = 0;
};

}  // namespace elf::cli::gtp
