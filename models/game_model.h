#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "collectors/channel.h"
#include "models/model.h"

namespace elf {

// A model that fits a game, and that can be replaced while games use it.
//
// It takes the game's observations, or the first few, in any dtype, and returns a policy (see
// ActionDistribution) and a value: under the keys "policy" and "value", or as its first two
// outputs. A recurrent model also takes its state, last, and returns the next one third or as
// "state".
class GameModel {
 public:
  // Where the rows of the results go.
  struct Outputs {
    float* policy;
    float* value;
    float* state = nullptr;  // If it is recurrent.
  };

  // Both throw if the model was made for another game, or does not fit this one.
  GameModel(GameType type, std::shared_ptr<const Model> model);
  void set(std::shared_ptr<const Model> model);

  const GameType& type() const { return type_; }
  const std::vector<Device>& devices() const { return devices_; }  // Those of the first model.
  // The row shape of the state, which `set` cannot change.
  const std::optional<Shape>& state_shape() const { return state_shape_; }

  // The model's inputs are the first keys of the batch, and are read in place.
  void run(const Batch& batch, const Outputs& outputs) const;

 private:
  struct Fitted;

  GameType type_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Fitted> fitted_;
  std::optional<Shape> state_shape_;
  std::vector<Device> devices_;
};

}  // namespace elf
