#pragma once

#include <cstdint>
#include <memory>

#include "collectors/channel.h"
#include "selfplay/search.h"

namespace elf {

// A policy and value network. Several threads call it, each on a batch of its own.
class Evaluator {
 public:
  static constexpr int kPolicy = 0;  // Reply key: a logit for each of the game's moves.
  static constexpr int kValue = 1;   // Reply key: from -1 to 1, for the player to move.

  static std::vector<TensorSpec> replies(const GameSpec& spec) {
    return {{"policy", DType::kFloat32, {spec.mask_size()}}, {"value"}};
  }

  virtual ~Evaluator() = default;

  // The inputs are the game's observations.
  virtual void evaluate(Batch& batch) const = 0;
  // A batch names one of these.
  virtual std::vector<Device> devices() const { return {Device{}}; }
  // Changes whenever the weights do, and retires what was cached under the old ones.
  virtual std::uint64_t generation() const { return 0; }
};

// One way of choosing moves.
struct Agent {
  enum class Kind : std::uint8_t {
    kScript,   // Does not search.
    kRollout,  // Values a leaf by one random playout.
    kUniform,  // Even priors and value 0.
    kNetwork,
    kEngine,  // An outside program that speaks GTP.
  };

  static Agent scripted(std::string name) {
    return {.kind = Kind::kScript, .script = std::move(name)};
  }
  static Agent engine(std::string command) {
    return {.kind = Kind::kEngine, .script = std::move(command)};
  }
  static Agent rollout() { return {Kind::kRollout, {.rule = Rule::kUct, .exploration = 1.4F}}; }
  static Agent uniform(const SearchOptions& search = {}) { return {Kind::kUniform, search}; }
  static Agent network(std::shared_ptr<const Evaluator> evaluator,
                       const SearchOptions& search = {}) {
    return {Kind::kNetwork, search, std::move(evaluator)};
  }

  bool searches() const { return kind != Kind::kScript && kind != Kind::kEngine; }

  Kind kind;
  SearchOptions search{};
  std::shared_ptr<const Evaluator> evaluator{};
  std::string script{};  // "random", one of the game's, or an engine's command.
};

}  // namespace elf
