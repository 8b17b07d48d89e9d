#pragma once

#include <cstring>
#include <exception>
#include <ranges>
#include <utility>

#include "elf_core/coroutine.h"
#include "elf_core/registry.h"

// Games that own their main loop. Such an engine has a constructor that takes `Options&`, and
//
//   GameSpec spec() const;
//   Status play(std::uint64_t seed, Players& players);  // One episode, and how it ended.
//
// It may have a Game's `picture`, which is called while it waits.
// It is registered as OnFiber<Engine> or as OnThread<Engine>.
namespace elf {

// An engine's side of the game. A call that waits throws if the episode is abandoned, which must
// unwind `play`: it is no std::exception, and `catch (...)` must throw it on.
class Players {
 public:
  // Shows the game's only observation to a player, and waits for the action. That stays valid until
  // the next wait.
  template <std::ranges::contiguous_range Observation>
  const Action& act(const Observation& observation, int player = 0) {
    show(observation, player);
    return wait_for(PlayerSet{1} << player)[player];
  }

  // Without waiting. A player's last view of an episode is the last thing shown to it.
  template <std::ranges::contiguous_range Observation>
  void show(const Observation& observation, int player = 0, std::size_t key = 0) {
    using Element = std::ranges::range_value_t<Observation>;
    const auto bytes = std::as_bytes(std::span(observation));
    std::memcpy(place(player, key, dtype_of<Element>(), bytes.size()), bytes.data(), bytes.size());
  }

  // These are for writing in place, and keep their contents. An episode starts with zeros, and with
  // every choice legal. Masks need `.masked = true` in the spec.
  Row observation(int player = 0) { return shown_.row(checked(player)); }
  std::span<std::uint8_t> mask(int player = 0);

  void reward(float amount, int player = 0) { rewards_[checked(player)] += amount; }

  // Waits until all these players have decided. The result is indexed by player.
  std::span<const Action> wait_for(PlayerSet acting) {
    acting_ = acting;
    frame_ = static_cast<const char*>(__builtin_frame_address(0));
    if (!abandoned_) coroutine_->suspend();
    if (abandoned_) throw Abandoned{};  // NOLINT(bugprone-std-exception-baseclass)
    return actions_;
  }

 private:
  friend class BlockingGame;
  struct Abandoned {};

  explicit Players(const GameSpec& spec);

  int checked(int player) const {
    if (player < 0 || player >= count_) refuse_player(player);
    return player;
  }
  [[noreturn]] void refuse_player(int player) const;
  std::byte* place(int player, std::size_t key, DType dtype, std::size_t bytes);

  std::unique_ptr<Coroutine> coroutine_;
  const char* frame_ = nullptr;      // Where on its stack the engine waits.
  std::span<const Action> actions_;  // The caller's, for as long as the engine runs.
  PlayerSet acting_ = 0;
  int count_;
  bool abandoned_ = false;
  Table shown_;
  std::vector<std::uint8_t> masks_;  // Empty unless the spec is masked.
  std::array<float, kMaxPlayers> rewards_{};
};

// The framework's side. An exception in the engine is rethrown by `reset` or `step`.
class BlockingGame : public Game {
 public:
  static constexpr bool kSpecDeclaresMasks = true;

  ~BlockingGame() override;
  BlockingGame(const BlockingGame&) = delete;
  BlockingGame& operator=(const BlockingGame&) = delete;

  GameSpec spec() const final { return spec_; }
  void reset(std::uint64_t seed) final;
  Status status() const final { return status_; }
  PlayerSet acting() const final { return players_.acting_; }
  void observe(int player, Row row) const final;
  void write_mask(int player, std::span<std::uint8_t> mask) const final;
  Picture picture(int viewer) const final { return picture_ ? picture_(viewer) : Picture(); }

  // A thousand stacks do not fit in the cache, so a set fetches many side by side.
  void prefetch() const {
    __builtin_prefetch(players_.coroutine_.get());
    for (int offset = -256; offset <= 0; offset += 64) __builtin_prefetch(players_.frame_ + offset);
  }

  // Inline, like `wait_for`: after a switch of stacks, every return is mispredicted.
  void step(std::span<const Action> actions, std::span<float> rewards) final {
    players_.actions_ = actions;
    players_.coroutine_->resume();
    after_resume();
    for (std::size_t player = 0; player < rewards.size(); ++player) {
      rewards[player] = std::exchange(players_.rewards_[player], 0);
    }
  }

 protected:
  static constexpr std::size_t kOwnThread = 0;

  template <class Engine>
  BlockingGame(const std::shared_ptr<Engine>& engine, std::size_t stack_bytes)
      : players_(engine->spec()),
        spec_(engine->spec()),
        play_(
            [engine](std::uint64_t seed, Players& players) { return engine->play(seed, players); }),
        stack_bytes_(stack_bytes) {
    if constexpr (requires { engine->picture(0); }) {
      picture_ = [engine](int viewer) { return engine->picture(viewer); };
    }
  }

 private:
  void play_episodes();
  void abandon_episode();
  void after_resume();

  Status status_ = Status::kTerminated;
  bool closing_ = false;
  std::exception_ptr error_;
  Players players_;
  GameSpec spec_;
  std::function<Status(std::uint64_t, Players&)> play_;
  std::function<Picture(int)> picture_;
  std::size_t stack_bytes_;
  std::uint64_t seed_ = 0;
};

// The quick way. Successive calls may run on different threads.
template <class Engine, std::size_t StackBytes = 1 << 20>
struct OnFiber final : BlockingGame {
  explicit OnFiber(Options& options)
      : BlockingGame(std::make_shared<Engine>(options), StackBytes) {}
};

// For an engine that keeps state in its thread, or waits while it holds a lock or handles an
// exception. Each `play` of one engine runs on the same thread.
template <class Engine>
struct OnThread final : BlockingGame {
  explicit OnThread(Options& options)
      : BlockingGame(std::make_shared<Engine>(options), kOwnThread) {}
};

}  // namespace elf
