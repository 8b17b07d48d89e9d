#include "elf_core/action_space.h"

#include <cmath>

#include "elf_core/error.h"

namespace elf {

ActionSpace::ActionSpace(const GameSpec& spec) : mask_size_(spec.mask_size()) {
  int offset = 0;
  for (const ActionSpec& part : spec.actions) {
    for (int slot = 0; slot < part.count; ++slot, offset += part.choices) {
      if (part.choices > 0) {
        choices_.push_back({part.name, offset, part.choices});
      } else {
        reals_.push_back({part.name, part.low, part.high});
      }
    }
  }
}

std::optional<ActionSpace::Fault> ActionSpace::find_illegal(const std::int32_t* choices,
                                                            const std::uint8_t* legal,
                                                            const std::uint8_t* wanted,
                                                            int rows) const {
  const std::int64_t width = std::ssize(choices_);
  if (width == 1 && legal == nullptr) {  // The usual case, in a loop that vectorises.
    const int size = choices_[0].size;
    int outside = 0;
    for (int row = 0; row < rows; ++row) {
      outside += int{choices[row] < 0} + int{choices[row] >= size};
    }
    if (outside == 0) return std::nullopt;
  }
  for (int row = 0; row < rows; ++row) {
    if (wanted[row] == 0) continue;
    for (std::int64_t slot = 0; slot < width; ++slot) {
      const auto& [part, offset, size] = choices_[slot];
      const std::int32_t choice = choices[row * width + slot];
      if (choice < 0 || choice >= size) {
        return Fault{row, fmt::format("'{}' must be from 0 to {}, not {}", part, size - 1, choice)};
      }
      if (legal != nullptr && legal[std::int64_t{row} * mask_size_ + offset + choice] == 0) {
        return Fault{row, fmt::format("{} is not a legal '{}' now", choice, part)};
      }
    }
  }
  return std::nullopt;
}

std::optional<ActionSpace::Fault> ActionSpace::find_fault(const Action& action,
                                                          const std::uint8_t* legal,
                                                          bool by_script) const {
  const std::uint8_t wanted = by_script && action.choices[0] < -1 ? 0 : 1;
  return find_fault({action.choices.data(), action.reals.data()}, legal, &wanted, 1);
}

std::optional<ActionSpace::Fault> ActionSpace::find_fault(const Actions& actions,
                                                          const std::uint8_t* legal,
                                                          const std::uint8_t* wanted,
                                                          int rows) const {
  if (auto fault = find_illegal(actions.choices, legal, wanted, rows)) return fault;
  const float* reals = actions.reals;
  for (int row = 0; row < rows && !reals_.empty(); ++row) {
    for (const Real& real : reals_) {
      const float value = *reals++;
      if (!std::isfinite(value) && wanted[row] != 0) {
        return Fault{row, fmt::format("'{}' must be finite, not {}", real.part, value)};
      }
    }
  }
  return std::nullopt;
}

void ActionSpace::clip(float* reals, int rows) const {
  for (int row = 0; row < rows && !reals_.empty(); ++row) {
    for (const Real& real : reals_) {
      *reals = std::clamp(*reals, real.low, real.high);
      ++reals;
    }
  }
}

void ActionSpace::draw(const std::uint8_t* legal, Rng& rng, const Decision& decision) const {
  for (std::size_t slot = 0; slot < choices_.size(); ++slot) {
    const auto& [part, offset, size] = choices_[slot];
    if (legal == nullptr) {
      decision.choices[slot] = rng.below(size);
      continue;
    }
    const std::uint8_t* mask = legal + offset;
    const auto count = size - std::count(mask, mask + size, 0);
    require(count > 0, "there is no legal choice for '{}'", part);
    int choice = -1;
    for (int left = rng.below(count); left >= 0;) left -= mask[++choice] != 0 ? 1 : 0;
    decision.choices[slot] = choice;
  }
  for (std::size_t slot = 0; slot < reals_.size(); ++slot) {
    const auto& [part, low, high] = reals_[slot];
    decision.reals[slot] = std::isfinite(high - low) ? std::lerp(low, high, rng.uniform())
                                                     : std::clamp(2 * rng.uniform() - 1, low, high);
  }
}

JointAction::JointAction(const GameSpec& spec)
    : choices_(static_cast<std::size_t>(spec.players) * spec.choice_count()),
      reals_(static_cast<std::size_t>(spec.players) * spec.real_count()),
      actions_(spec.players) {
  for (int player = 0; player < spec.players; ++player) {
    actions_[player] = {of(player).choices, of(player).reals};
  }
}

Decision JointAction::of(int player) {
  const std::size_t choices = choices_.size() / actions_.size();
  const std::size_t reals = reals_.size() / actions_.size();
  return {std::span(choices_).subspan(player * choices, choices),
          std::span(reals_).subspan(player * reals, reals)};
}

void JointAction::set(int player, const Action& action) {
  const Decision decision = of(player);
  std::ranges::copy(action.choices, decision.choices.begin());
  std::ranges::copy(action.reals, decision.reals.begin());
}

}  // namespace elf
