#include "models/compiler/fuse.h"

#include <map>

namespace elf {
namespace {

// `second` after `first`. Cells share a class where they do so in both.
Affine compose(const Affine& first, const Affine& second, const Form& form) {
  Affine both;
  std::map<std::pair<int, int>, int> numbers;
  const bool by_cell = !first.classes.empty() || !second.classes.empty();
  for (std::int64_t cell = 0; cell < (by_cell ? form.cells() : 1); ++cell) {
    const int a = first.classes.empty() ? 0 : first.classes[cell];
    const int b = second.classes.empty() ? 0 : second.classes[cell];
    const auto [entry, is_new] = numbers.try_emplace({a, b}, numbers.size());
    if (by_cell) both.classes.push_back(entry->second);
    for (std::int64_t c = 0; is_new && c < form.padded(); ++c) {
      const float gain = second.gain[b * form.padded() + c];
      both.gain.push_back(first.gain[a * form.padded() + c] * gain);
      both.bias.push_back(first.bias[a * form.padded() + c] * gain +
                          second.bias[b * form.padded() + c]);
    }
  }
  return both;
}

// A step applies its parts in a fixed order, so it can only take on parts that come no earlier.
bool can_absorb(const Step& producer, const Step& next, const Form& form) {
  // A convolution numbers the cells of one board, and a row may hold several.
  const auto* product = producer.as<Step::Product>();
  if (next.affine && !next.affine->classes.empty() && product != nullptr && product->geometry &&
      product->geometry->result_cells() != form.cells()) {
    return false;
  }
  return !producer.activation && !(producer.residual && (next.affine || next.residual));
}

void absorb(Step& producer, const Step& next, const Form& form) {
  if (next.affine) {
    producer.affine =
        producer.affine ? compose(*producer.affine, *next.affine, form) : *next.affine;
  }
  if (next.residual) producer.residual = next.residual;
  producer.activation = next.activation;
  producer.output = next.output;
}

}  // namespace

void fuse(Routine& routine) {
  std::vector<int> readers(routine.buffers.size());
  for (const Routine::Transfer& write : routine.writes) ++readers[write.buffer];
  for (const Step& step : routine.steps) {
    for (const int buffer : step.reads()) ++readers[buffer];
  }

  std::vector<Step> fused;
  std::vector<std::ptrdiff_t> producers(routine.buffers.size(), -1);  // Indices into `fused`.
  for (Step& step : routine.steps) {
    if (step.as<Step::Copy>() != nullptr) {
      // A sum joins the later of its operands' steps, by when the other operand is ready.
      if (step.residual && producers[*step.residual] > producers[step.inputs[0]]) {
        std::swap(step.inputs[0], *step.residual);
      }
      const std::ptrdiff_t index = producers[step.inputs[0]];
      const Form& form = routine.buffers[step.output];
      if (index >= 0 && readers[step.inputs[0]] == 1 && can_absorb(fused[index], step, form)) {
        absorb(fused[index], step, form);
        producers[step.output] = index;
        continue;
      }
    }
    producers[step.output] = std::ssize(fused);
    fused.push_back(std::move(step));
  }
  routine.steps = std::move(fused);
}

}  // namespace elf
