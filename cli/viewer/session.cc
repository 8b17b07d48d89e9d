#include "cli/viewer/session.h"

#include "selfplay/ownership.h"

namespace elf::cli::viewer {

Session::Session(std::unique_ptr<Sitting> sitting, Minds minds)
    : sitting_(std::move(sitting)),
      minds_(std::move(minds)),
      playback_(sitting_->course.type(), 0),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Session::wait_until_idle() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return sitting_->next_task() == Task{}; });
}

void Session::work(const std::stop_token& stop) {
  stop_ = stop;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    Task task;
    try {
      changed_.wait(lock, stop, [&] { return (task = sitting_->next_task()) != Task{}; });
      if (task.kind == Task::Kind::kOwnership) {
        judge_ownership(task, lock);
      } else if (task != Task{}) {
        think(task, lock);
      }
    } catch (const std::exception& error) {
      if (!lock.owns_lock()) lock.lock();
      if (task == Task{} || task.epoch == sitting_->epoch()) sitting_->course.notice = error.what();
    }
    changed_.notify_all();
  }
}

// A step is not put off for anything, and all else gives way to whatever has become more urgent.
bool Session::is_wanted(const Task& task) {
  if (stop_.stop_requested()) return false;
  return task.kind == Task::Kind::kStep ? task.epoch == sitting_->epoch()
                                        : task == sitting_->next_task();
}

void Session::catch_up() {
  const Course& course = sitting_->course;
  const std::span distinct = std::span(minds_).first(minds_[0] == minds_[1] ? 1 : 2);
  if (std::exchange(epoch_, sitting_->epoch()) != sitting_->epoch()) {
    playback_.restart(course.seed());
    steps_ = 0;
    for (const auto& mind : distinct) mind->start(playback_.game());
  }
  for (; steps_ < course.length(); ++steps_) {
    playback_.read_step(course.steps()[steps_].move);
    for (const auto& mind : distinct) mind->follow(playback_.game(), playback_.joint().all());
    playback_.step();
  }
}

void Session::think(const Task& task, std::unique_lock<std::mutex>& lock) {
  catch_up();
  const bool hint = task.kind == Task::Kind::kHint;
  const Game& game = playback_.game();
  Rng rng(sitting_->course.seed(), 1 + task.step);
  for (int player = 0; player < std::ssize(sitting_->course.players); ++player) {
    const Sitting::Role role = sitting_->role(player);
    if (!contains(game.acting(), player) || hint != (role == Sitting::kPerson)) continue;
    Mind& mind = *minds_[role == Sitting::kStandIn ? 1 : 0];
    if (hint && !mind.gives_hints()) continue;
    const Decision decision = playback_.joint().of(player);
    lock.unlock();
    mind.decide(game, player, rng, decision, [&](const Thought& thought) {
      const std::scoped_lock relock(mutex_);
      if (!is_wanted(task)) return false;
      if (thought.value) sitting_->thoughts[player] = abridged(thought);
      return true;
    });
    lock.lock();
    if (!is_wanted(task)) return;
    if (sitting_->course.type().searchable() && decision.choices[0] == Mind::kResigns) {
      sitting_->course.resign(player);
      return;
    }
  }
  if (hint) {
    sitting_->finish_hint();
    return;
  }
  if (!sitting_->given().empty()) playback_.read_action(sitting_->seat(), sitting_->given());
  sitting_->finish_step(playback_.step_text());
}

void Session::judge_ownership(const Task& task, std::unique_lock<std::mutex>& lock) {
  const std::unique_ptr<Game> game = sitting_->course.go_to(task.step).clone();
  const GameType& type = sitting_->course.type();
  lock.unlock();
  std::vector<double> owners =
      expected_ownership(type, dynamic_cast<const TurnGame&>(*game), minds_[0]->agent(), [&] {
        const std::scoped_lock relock(mutex_);
        return !is_wanted(task);
      });
  lock.lock();
  if (!owners.empty() && is_wanted(task)) sitting_->finish_ownership(task.step, std::move(owners));
}

}  // namespace elf::cli::viewer
