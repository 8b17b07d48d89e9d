#include "kernels/cpu/block_weights.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/elementwise.h"

namespace elf::cpu {
namespace {

using std::int64_t;

constexpr double kEpsilon = 1e-12;

std::vector<int> open_blocks(const Layout& layout, const float* gates) {
  std::vector<int> open;
  for (int w = 0; w < std::ssize(layout.cells()); ++w) {
    if (gates[w] != 0) open.push_back(w);
  }
  return open;
}

// Calls visit(weight, output) with the indices of each weight and of its output.
template <class Visit>
void for_each_weight(const Layout& layout, int64_t taps, const Visit& visit) {
  const int64_t block = layout.block();
  int64_t start = 0;
  for (const Layout::Cell& cell : layout.cells()) {
    for (int64_t row = 0; row < taps * block; ++row, start += block) {
      for (int64_t j = 0; j < block; ++j) visit(start + j, cell.output * block + j);
    }
  }
}

std::vector<double> dots_by_output(const Layout& layout, int64_t taps, const float* a,
                                   const float* b) {
  std::vector<double> sums(layout.outputs());
  for_each_weight(layout, taps, [&](int64_t w, int64_t k) { sums[k] += double{a[w]} * b[w]; });
  return sums;
}

std::vector<float> factors(const std::vector<double>& squares, const float* gain) {
  std::vector<float> result(squares.size());
  for (std::size_t k = 0; k < squares.size(); ++k) {
    result[k] = static_cast<float>(gain[k] / std::sqrt(std::max(squares[k], kEpsilon)));
  }
  return result;
}

}  // namespace

void transpose_blocks(std::span<const int> order, int64_t taps, int64_t block, const float* weights,
                      float* transposed) {
  const int64_t size = taps * block * block;
  for (std::size_t n = 0; n < order.size(); ++n) {
    // The processor cannot guess where the next blocks lie.
    const float* ahead = weights + order[std::min(n + 2, order.size() - 1)] * size;
    for (int64_t at = 0; at < std::min<int64_t>(size, 256); at += 16)
      __builtin_prefetch(ahead + at);
    transpose_each(weights + order[n] * size, taps, block, block, transposed + n * size);
  }
}

bool all_ones(std::span<const float> gates) {
  int others = 0;  // Counted, since a loop with an early exit is not vectorised.
  for (const float gate : gates) others += static_cast<int>(gate != 1);
  return others == 0;
}

OpenBlocks::OpenBlocks(const Layout& all, int64_t taps, const float* all_weights,
                       const float* gates)
    : layout(all.keeping(open_blocks(all, gates))), weights(layout.weight_count() * taps) {
  const int64_t size = taps * all.block() * all.block();
  float* to = weights.data();
  for (const int w : open_blocks(all, gates)) {
    const float* from = all_weights + w * size;
    to = std::transform(from, from + size, to, [gate = gates[w]](float v) { return gate * v; });
  }
}

void normalize_outputs(const Layout& layout, int64_t taps, const float* weights, const float* gain,
                       float* normalized) {
  const std::vector<float> scale = factors(dots_by_output(layout, taps, weights, weights), gain);
  for_each_weight(layout, taps,
                  [&](int64_t w, int64_t k) { normalized[w] = weights[w] * scale[k]; });
}

void normalization_gradients(const Layout& layout, int64_t taps, const float* weights,
                             const float* gain, const float* incoming, float* dweights,
                             float* dgain) {
  const std::vector<double> squares = dots_by_output(layout, taps, weights, weights);
  const std::vector<double> dots = dots_by_output(layout, taps, weights, incoming);
  const std::vector<float> scale = factors(squares, gain);
  std::vector<float> along(layout.outputs());
  for (int k = 0; k < layout.outputs(); ++k) {
    dgain[k] = static_cast<float>(dots[k] / std::sqrt(std::max(squares[k], kEpsilon)));
    along[k] = squares[k] < kEpsilon ? 0 : static_cast<float>(dots[k] / squares[k]);
  }
  for_each_weight(layout, taps, [&](int64_t w, int64_t k) {
    dweights[w] = scale[k] * (incoming[w] - weights[w] * along[k]);
  });
}

}  // namespace elf::cpu
