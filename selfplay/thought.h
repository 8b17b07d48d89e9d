#pragma once

#include <optional>
#include <vector>

namespace elf {

// What a player made of a position, as far as it can tell. Values are its own.
struct Thought {
  struct Option {
    int choice = 0;
    std::optional<double> policy{};
    int visits = 0;
    std::optional<double> value{};
  };

  std::optional<double> value{};
  std::vector<Option> options{};  // Only where an action is a single choice.
};

}  // namespace elf
