#pragma once

#include <array>
#include <functional>
#include <optional>
#include <type_traits>
#include <vector>

#include "elf_core/action_space.h"

namespace elf {

// Games of one type that step together, so that a step costs no virtual call for each game and an
// outside vector environment can stand in for them. A seat is one player of one game, numbered
// game * players + player. Actions and views have a row for each seat.
class GameSet {
 public:
  // Where the games write what their players see.
  struct Views {
    Row observations;
    std::uint8_t* legal;  // Untouched if the game has no masks. All ones after an episode's end.
    float* rewards;       // Of the last step.
    std::uint8_t* terminated;
    std::uint8_t* truncated;
    // Whether the seat must act. Its observation and mask are written only then, and at the end.
    std::uint8_t* acting;
  };

  struct Start {
    int game;
    std::uint64_t seed;
  };

  virtual ~GameSet() = default;

  // Begins an episode in each of these games, and writes their views. The first call lists all.
  virtual void reset(std::span<const Start> starts, const Views& views) = 0;
  // Steps each running game, writes its views, and appends it to `ended` if its episode ends. The
  // actions of acting seats are legal. The views of the other games are left as they are.
  virtual void step(const Actions& actions, const Views& views, std::vector<int>& ended) = 0;
  // Writes what every seat sees now.
  virtual void observe(Row observations) = 0;
};

// The seed of a game's first episode in a run, and of the episode after another. Both fit an int64.
inline std::uint64_t first_seed(std::uint64_t run_seed, std::uint64_t game) {
  return Rng(run_seed, game)() >> 1;
}
inline std::uint64_t next_seed(std::uint64_t seed) { return Rng::mix(~seed) >> 1; }

[[noreturn]] void refuse_empty_episode(std::uint64_t seed);

// Whether a game's class rules some choices out.
template <class T>
inline constexpr bool kHasMasks =
    !std::is_same_v<decltype(&T::write_mask), decltype(&Game::write_mask)>;

// Keeps its games side by side in memory. If T is final, its methods are inlined into the loops.
template <class T>
class GameSetOf final : public GameSet {
 public:
  // `construct` fills one place with a game.
  GameSetOf(const GameSpec& spec, int count,
            const std::function<void(std::optional<T>&)>& construct)
      : sizes_{spec.players, spec.choice_count(), spec.real_count(),
               spec.masked ? spec.mask_size() : 0},
        games_(count) {
    for (std::optional<T>& game : games_) construct(game);
  }

  void reset(std::span<const Start> starts, const Views& views) override {
    for (const auto& [index, seed] : starts) {
      T& game = at(index);
      game.reset(seed);
      std::fill_n(views.rewards + index * sizes_.players, sizes_.players, 0.0F);
      if (!write_views(game, index * sizes_.players, sizes_, views)) refuse_empty_episode(seed);
    }
  }

  void step(const Actions& actions, const Views& views, std::vector<int>& ended) override {
    if (sizes_.players == 1) {
      step_all<true>(actions, views, ended);
    } else {
      step_all<false>(actions, views, ended);
    }
  }

  void observe(Row observations) override {
    for (std::ptrdiff_t seat = 0; seat < std::ssize(games_) * sizes_.players; ++seat) {
      at(seat / sizes_.players)
          .observe(static_cast<int>(seat % sizes_.players), observations.after(seat));
    }
  }

 private:
  struct Sizes {
    std::ptrdiff_t players;
    std::ptrdiff_t choices;
    std::ptrdiff_t reals;
    std::ptrdiff_t mask;
  };

  T& at(std::ptrdiff_t index) {
    return *games_[index];  // NOLINT(bugprone-unchecked-optional-access)
  }

  // The arguments are copies, which the stores of single bytes cannot alias.
  template <bool Solo>
  void step_all(Actions actions, Views views, std::vector<int>& ended) {
    Sizes sizes = sizes_;
    if constexpr (Solo) sizes.players = 1;
    std::array<Action, kMaxPlayers> joint;
    // Three short loops without unpredictable branches let the processor overlap many games.
    constexpr int kBlock = 64;
    std::array<int, kBlock> running;
    for (int start = 0, total = static_cast<int>(games_.size()); start < total; start += kBlock) {
      std::size_t count = 0;
      for (int index = start; index < std::min(start + kBlock, total); ++index) {
        if constexpr (requires(const T& game) { game.prefetch(); }) at(index).prefetch();
        running[count] = index;
        count += at(index).status() == Status::kRunning ? 1 : 0;
      }
      for (const int index : std::span(running).first(count)) {
        const std::ptrdiff_t first = index * sizes.players;
        for (std::ptrdiff_t seat = first; seat < first + sizes.players; ++seat) {
          joint[seat - first] = {std::span(actions.choices + seat * sizes.choices, sizes.choices),
                                 std::span(actions.reals + seat * sizes.reals, sizes.reals)};
          views.rewards[seat] = 0;
        }
        at(index).step(std::span(joint).first(sizes.players),
                       std::span(views.rewards + first, sizes.players));
      }
      std::size_t over = 0;
      for (const int index : std::span(running).first(count)) {
        running[over] = index;
        over += write_views(at(index), index * sizes.players, sizes, views) ? 0 : 1;
      }
      ended.insert(ended.end(), running.begin(), running.begin() + over);
    }
  }

  // Returns whether the game is still running.
  [[gnu::always_inline]] static bool write_views(const T& game, std::ptrdiff_t first,
                                                 const Sizes& sizes, const Views& views) {
    const Status status = game.status();
    const bool running = status == Status::kRunning;
    const PlayerSet acting = running ? game.acting() : 0;
    for (int player = 0; player < sizes.players; ++player) {
      const std::ptrdiff_t seat = first + player;
      const bool acts = contains(acting, player);
      if (sizes.players == 1 || acts || !running)
        game.observe(player, views.observations.after(seat));
      if constexpr (kHasMasks<T>) {
        const std::span mask(views.legal + seat * sizes.mask, sizes.mask);
        if (acts && sizes.mask > 0) game.write_mask(player, mask);
        if (!running) std::ranges::fill(mask, 1);
      }
      views.terminated[seat] = status == Status::kTerminated;
      views.truncated[seat] = status == Status::kTruncated;
      views.acting[seat] = acts;
    }
    return running;
  }

  Sizes sizes_;
  std::vector<std::optional<T>> games_;  // Optional only so that T need not be movable.
};

}  // namespace elf
