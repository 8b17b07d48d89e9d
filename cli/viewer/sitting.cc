#include "cli/viewer/sitting.h"

#include "elf_core/error.h"
#include "games/go/go.h"

namespace elf::cli::viewer {

Sitting::Sitting(const GameType& type, std::uint64_t seed, std::array<std::string, 2> names,
                 int seat, bool watching)
    : course(type, seed), names_(std::move(names)), seat_(seat), watching_(watching) {
  begin_epoch();
}

void Sitting::begin_epoch() {
  ++epoch_;
  for (int player = 0; player < std::ssize(course.players); ++player) {
    course.players[player] = role(player) == kPerson ? "You" : names_[role(player)];
  }
  course.notice.clear();
  wishes.shown = course.length();
  thoughts.clear();
  given_.clear();
  hinted_ = false;
  owned_step_ = -1;
}

bool Sitting::awaits_person() {
  return running() && !watching_ && given_.empty() &&
         contains(course.go_to(course.length()).acting(), seat_);
}

bool Sitting::has_ownership() const { return go::is_go(course.type()); }

void Sitting::move(int step, std::string_view text) {
  require(course.result.empty(), "the game is over");
  require(step == course.length() && awaits_person(), "it is not your turn");
  given_ = course.read_action(seat_, text);
}

void Sitting::undo() {
  require(!watching_, "you are only watching");
  int step = course.length();
  if (given_.empty() || !course.result.empty()) {
    do {
      require(step-- > 0, "you have made no move");
    } while (course.steps()[step].labels[seat_].empty());
  }
  course.cut(step);
  course.result.clear();
  begin_epoch();
}

void Sitting::swap_sides() {
  seat_ = (seat_ + 1) % course.type().spec().players;
  begin_epoch();
}

void Sitting::restart() {
  course.restart(course.seed() + 1);
  begin_epoch();
}

void Sitting::watch(bool watching, int step) {
  course.cut(step);
  watching_ = watching;
  begin_epoch();
}

Sitting::Task Sitting::next_task() {
  const int last = course.length();
  const bool waits = awaits_person();
  const bool can_step = running() && !waits && (!watching_ || last - wishes.shown < wishes.ahead);
  // The position that the agent is about to leave is not worth delaying its move for.
  const bool passing = can_step && wishes.shown == last;
  if (wishes.ownership && has_ownership() && course.notice.empty() && wishes.shown <= last &&
      wishes.shown != owned_step_ && !passing) {
    return {Task::Kind::kOwnership, wishes.shown, epoch_};
  }
  if (can_step) return {Task::Kind::kStep, last, epoch_};
  if (waits && wishes.hints && !hinted_) return {Task::Kind::kHint, last, epoch_};
  return {};
}

void Sitting::finish_step(std::string move) {
  course.append({std::move(move), std::exchange(thoughts, {})});
  given_.clear();
  hinted_ = false;
}

void Sitting::finish_ownership(int step, std::vector<double> owners) {
  owned_step_ = step;
  owners_ = std::move(owners);
}

std::span<const double> Sitting::ownership() const {
  return owned_step_ == wishes.shown ? owners_ : std::span<const double>();
}

}  // namespace elf::cli::viewer
