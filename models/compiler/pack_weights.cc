#include "models/compiler/pack_weights.h"

#include <algorithm>

#include "kernels/cpu/block_weights.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/grids.h"

namespace elf {
namespace {

using std::int64_t;

// The outputs that an input is joined to.
std::pair<int64_t, int64_t> outputs_of(const Filters& filters, int64_t input) {
  const int64_t group = input / (filters.inputs / filters.groups);
  const int64_t width = filters.outputs / filters.groups;
  return {group * width, (group + 1) * width};
}

Layout covering(const Filters& filters) {
  const int64_t block = std::min<int64_t>(Form::pad(std::min(filters.inputs, filters.outputs)), 16);
  Grid grid(Form::pad(filters.inputs) / block, Form::pad(filters.outputs) / block);
  for (int64_t first = 0; first < filters.inputs; first += block) {
    const int64_t end = outputs_of(filters, std::min(first + block, filters.inputs) - 1).second;
    for (int64_t k = outputs_of(filters, first).first / block; k * block < end; ++k) {
      grid.at(first / block, k) = 1;
    }
  }
  return {grid.cells, grid.rows, grid.columns, block};
}

void pack_block(const Filters& filters, int64_t c0, int64_t k0, int64_t block, float* to) {
  const auto* weight = filters.weight.data<float>();
  const int64_t inputs = std::min(block, filters.inputs - c0);
  const int64_t outputs = std::min(block, filters.outputs - k0);
  if (inputs < block || outputs < block || filters.groups > 1)
    std::fill_n(to, filters.taps * block * block, 0.0F);
  if (filters.input_stride == 1 && filters.taps == 1 && filters.groups == 1) {
    cpu::transpose(weight + k0 * filters.output_stride + c0, filters.output_stride, outputs, inputs,
                   to, block);
    return;
  }
  for (int64_t c = c0; c < c0 + inputs; ++c) {
    const auto [first, last] = outputs_of(filters, c);
    const int64_t k = std::max(first, k0);
    const int64_t count = std::min(last, k0 + outputs) - k;
    if (count <= 0) continue;
    cpu::transpose(weight + k * filters.output_stride +
                       c % (filters.inputs / filters.groups) * filters.input_stride,
                   filters.output_stride, count, filters.taps, to + (c - c0) * block + k - k0,
                   block * block);
  }
}

PackedWeights pack_dense(const Filters& filters) {
  PackedWeights packed{covering(filters), nullptr};
  const int64_t block = packed.layout.block();
  float* to = packed.own.reserve(packed.layout.weight_count() * filters.taps);
  packed.data = to;
  for (const Layout::Cell& cell : packed.layout.cells()) {
    pack_block(filters, cell.input * block, cell.output * block, block, to);
    to += filters.taps * block * block;
  }
  return packed;
}

PackedWeights pack_sparse(const Filters& filters, const Layout& stored) {
  Layout layout = stored.widened(Form::pad(filters.inputs), Form::pad(filters.outputs));
  const auto* weight = filters.weight.data<float>();
  if (!filters.gates) return {std::move(layout), weight};
  cpu::OpenBlocks open(layout, filters.taps, weight, filters.gates->data<float>());
  return {std::move(open.layout), open.weights.data(), open.weights};
}

}  // namespace

std::shared_ptr<const PackedWeights> pack_weights(const Filters& filters) {
  return std::make_shared<PackedWeights>(filters.layout ? pack_sparse(filters, *filters.layout)
                                                        : pack_dense(filters));
}

}  // namespace elf
