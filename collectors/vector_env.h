#pragma once

#include <optional>
#include <vector>

#include "elf_core/registry.h"
#include "elf_core/thread_pool.h"

namespace elf {

// Gymnasium's three ways of starting the next episode.
enum class AutoReset : std::uint8_t { kNextStep, kSameStep, kDisabled };

// One-player games that the caller steps all at once. No result depends on the number of threads.
// A call that throws over its arguments changes nothing.
class VectorEnv {
 public:
  // The caller's memory, with a row for each game. It may differ from call to call.
  struct Results {
    Row observations;
    float* rewards;
    std::uint8_t* terminated;
    std::uint8_t* truncated;
  };

  VectorEnv(const GameType& type, int games, AutoReset mode, int threads = 0,
            std::uint64_t seed = 0);

  int size() const { return static_cast<int>(seeds_.size()); }
  const ActionSpace& space() const { return space_; }
  // [games, choices], as of the last call.
  const std::vector<std::uint8_t>& legal() const { return legal_; }

  // Sets the seed of a game's next episode. Its first would be `first_seed(seed, game)`.
  void seed(int game, std::uint64_t seed) { seeds_.at(game) = seed; }
  // Starts an episode in each game, or in those for which `chosen` is set. Writes every row.
  void reset(Row observations, const std::uint8_t* chosen = nullptr);
  // Numbers outside their bounds are clipped. The action of a game that is over is ignored.
  void step(const Actions& actions, const Results& results);

  // With kSameStep: the last observations of the games whose episodes the last step ended.
  const Table& final_observations() const { return final_observations_; }

 private:
  // The games that a thread takes on at once.
  struct Part {
    int first;
    int count;
    std::unique_ptr<GameSet> games;
    std::vector<int> ended{};  // And not yet reset.
    std::vector<GameSet::Start> starts{};
  };

  void check(const Actions& actions) const;
  GameSet::Views views(const Part& part, const Results& results);
  void queue_start(Part& part, int index);
  void step_part(Part& part, const Actions& actions, const Results& results);

  ActionSpace space_;
  bool masked_;
  AutoReset mode_;
  std::vector<std::uint64_t> seeds_;  // Of each game's next episode.
  std::vector<std::uint8_t> legal_;
  std::vector<std::uint8_t> acting_;
  std::vector<float> reals_;
  Table final_observations_;
  std::vector<Part> parts_;
  ThreadPool pool_;
  bool started_ = false;
  bool worth_sharing_ = false;
};

}  // namespace elf
