#include "models/fuse.h"

#include <map>

namespace elf {
namespace {

// `second` after `first`. At most one of them has classes.
Affine compose(const Affine& first, const Affine& second) {
  Affine both = first.gain.size() > second.gain.size() ? first : second;
  for (std::size_t index = 0; index < both.gain.size(); ++index) {
    const std::size_t a = index % first.gain.size();
    const std::size_t b = index % second.gain.size();
    both.gain[index] = first.gain[a] * second.gain[b];
    both.bias[index] = first.bias[a] * second.gain[b] + second.bias[b];
  }
  return both;
}

// A step applies its parts in a fixed order, so it can only take on parts that come no earlier.
bool can_absorb(const Step& producer, const Step& next) {
  const bool activated = producer.activation != Step::Activation::kNone;
  if (next.affine && producer.affine && !next.affine->classes.empty() &&
      !producer.affine->classes.empty()) {
    return false;
  }
  if (next.affine || next.residual) return !activated && !producer.residual;
  return !activated || next.activation == Step::Activation::kNone;
}

void absorb(Step& producer, const Step& next) {
  if (next.affine) {
    producer.affine = producer.affine ? compose(*producer.affine, *next.affine) : *next.affine;
  }
  if (next.residual) producer.residual = next.residual;
  if (next.activation != Step::Activation::kNone) producer.activation = next.activation;
  producer.output = next.output;
}

}  // namespace

std::vector<Step> fuse(std::vector<Step> steps, std::span<const int> outputs) {
  std::map<int, int> readers;
  for (const int value : outputs) ++readers[value];
  for (const Step& step : steps) {
    ++readers[step.input];
    if (step.residual) ++readers[*step.residual];
  }

  std::vector<Step> fused;
  std::map<int, std::ptrdiff_t> producers;  // Indices into `fused`.
  const auto producer_of = [&](int value) {
    return producers.contains(value) ? producers[value] : -1;
  };
  for (Step& step : steps) {
    // A sum joins the later of its operands' steps, by when the other operand is ready.
    if (step.residual && producer_of(*step.residual) > producer_of(step.input)) {
      std::swap(step.input, *step.residual);
    }
    const std::ptrdiff_t index = producer_of(step.input);
    if (step.core == Step::Core::kNone && index >= 0 && readers[step.input] == 1 &&
        can_absorb(fused[index], step)) {
      absorb(fused[index], step);
      producers[step.output] = index;
    } else {
      producers[step.output] = std::ssize(fused);
      fused.push_back(std::move(step));
    }
  }
  return fused;
}

}  // namespace elf
