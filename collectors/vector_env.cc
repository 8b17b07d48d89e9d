#include "collectors/vector_env.h"

#include <chrono>
#include <utility>

#include "elf_core/cpus.h"
#include "elf_core/error.h"

namespace elf {
namespace {

// Several, so that a slow thread holds up no other.
constexpr int kPartsPerThread = 4;
// With shorter parts, a thread's share would be over by the time that it has woken.
constexpr std::chrono::microseconds kWorthSharing{12};

int checked_count(const GameType& type, int games) {
  require(type.spec().players == 1, "{} has {} players; give it an opponent", type.name(),
          type.spec().players);
  require_range("the number of games", games, 1, kMaxGames);
  require_memory("the games' observations", games * row_bytes(type.spec().observations));
  return games;
}

}  // namespace

VectorEnv::VectorEnv(const GameType& type, int games, AutoReset mode, int threads,
                     std::uint64_t seed)
    : space_(type.spec()),
      masked_(type.spec().masked),
      mode_(mode),
      seeds_(checked_count(type, games)),
      legal_(seeds_.size() * space_.mask_size(), 1),
      acting_(games),
      reals_(seeds_.size() * space_.reals().size()),
      final_observations_(type.spec().observations, mode == AutoReset::kSameStep ? games : 0),
      pool_(type.own_threads() ? 1 : std::min(resolve_threads(threads), games)) {
  for (int game = 0; game < games; ++game) seeds_[game] = first_seed(seed, game);
  const int parts = pool_.threads() == 1 ? 1 : std::min(games, kPartsPerThread * pool_.threads());
  const int own_threads = resolve_threads(threads);
  for (int index = 0; index < parts; ++index) {
    const auto [first, count] = share_of(games, parts, index);
    parts_.push_back({first, count, type.create_set(count, own_threads)});
  }
}

void VectorEnv::reset(Row observations, const std::uint8_t* chosen) {
  require(started_ || chosen == nullptr, "the first reset must be of every game");
  std::vector<float> rewards(size());
  std::vector<std::uint8_t> flags(size());
  const Results results{observations, rewards.data(), flags.data(), flags.data()};
  for (Part& part : parts_) {
    const auto is_chosen = [&](int index) {
      return chosen == nullptr || chosen[part.first + index] != 0;
    };
    part.starts.clear();
    for (int index = 0; index < part.count; ++index) {
      if (is_chosen(index)) queue_start(part, index);
    }
    part.games->reset(part.starts, views(part, results));
    if (chosen != nullptr) part.games->observe(observations.after(part.first));
    std::erase_if(part.ended, is_chosen);
  }
  started_ = true;
}

void VectorEnv::step(const Actions& actions, const Results& results) {
  check(actions);
  std::copy_n(actions.reals, reals_.size(), reals_.begin());
  space_.clip(reals_.data(), size());
  const Actions clipped{actions.choices, reals_.data()};
  if (parts_.size() == 1) {
    step_part(parts_[0], clipped, results);
    return;
  }
  const auto task = [&](std::int64_t index) {
    const auto start = std::chrono::steady_clock::now();
    step_part(parts_[index], clipped, results);
    if (index == 0) worth_sharing_ = std::chrono::steady_clock::now() - start > kWorthSharing;
  };
  if (worth_sharing_) {
    pool_.for_each(std::ssize(parts_), task);
  } else {
    for (std::int64_t index = 0; index < std::ssize(parts_); ++index) task(index);
  }
}

void VectorEnv::check(const Actions& actions) const {
  require(started_, "call reset before step");
  for (const Part& part : parts_) {
    if (mode_ != AutoReset::kDisabled || part.ended.empty()) continue;
    fail("game {} is over, and must be reset before the next step", part.first + part.ended[0]);
  }
  const auto fault =
      space_.find_fault(actions, masked_ ? legal_.data() : nullptr, acting_.data(), size());
  if (fault) fail("the action of game {}: {}", fault->row, fault->text);
}

GameSet::Views VectorEnv::views(const Part& part, const Results& results) {
  const std::ptrdiff_t first = part.first;
  return {results.observations.after(first), legal_.data() + first * space_.mask_size(),
          results.rewards + first,           results.terminated + first,
          results.truncated + first,         acting_.data() + first};
}

void VectorEnv::queue_start(Part& part, int index) {
  std::uint64_t& seed = seeds_[part.first + index];
  part.starts.push_back({index, std::exchange(seed, next_seed(seed))});
}

void VectorEnv::step_part(Part& part, const Actions& actions, const Results& results) {
  const GameSet::Views out = views(part, results);
  const auto queue_ended = [&] {
    part.starts.clear();
    for (const int index : part.ended) queue_start(part, index);
    part.ended.clear();
  };
  if (mode_ == AutoReset::kNextStep) queue_ended();
  part.games->step({actions.choices + part.first * space_.choices().size(),
                    actions.reals + part.first * space_.reals().size()},
                   out, part.ended);
  if (mode_ == AutoReset::kNextStep) part.games->reset(part.starts, out);
  if (mode_ != AutoReset::kSameStep) return;

  // The step's reward and flags outlive the reset.
  queue_ended();
  for (const GameSet::Start& start : part.starts) {
    const int index = start.game;
    final_observations_.set_row(part.first + index, out.observations.after(index));
    const std::tuple last(out.rewards[index], out.terminated[index], out.truncated[index]);
    part.games->reset({&start, 1}, out);
    std::tie(out.rewards[index], out.terminated[index], out.truncated[index]) = last;
  }
}

}  // namespace elf
