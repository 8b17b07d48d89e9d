// The steps of a plan other than products. They are a small part of a network's work, so each is
// compiled once for all precisions.

#include "kernels/cuda/launch.h"
#include "kernels/cuda/numbers.cuh"

namespace elf::gpu {
namespace {

constexpr int kStepThreads = 256;

// An element of a buffer.
struct Place {
  ELF_DEVICE Place(const Buffer& buffer, int at)
      : index(at),
        channel(at % buffer.channels),
        cell(at / buffer.channels % buffer.cells),
        board(at / buffer.channels / buffer.cells) {}

  int index;
  int channel;
  int cell;
  int board;
};

ELF_DEVICE float activate(const cpu::Activation& f, float x) {
  const auto clamp = [](float y, float low, float high) {
    return y < low ? (low < high ? low : high) : y > high ? high : y;
  };
  const auto softplus = [&] { return larger(x, 0) + std::log1p(std::exp(-std::abs(x))); };
  using enum cpu::Activation::Kind;
  if (f.kind == kNone) return x;
  if (f.kind == kRelu) return larger(x, 0);
  if (f.kind == kTanh) return std::tanh(x);
  if (f.kind == kGelu) return x / 2 * std::erfc(x * -0.707106781F);
  if (f.kind == kGeluTanh)
    return x / 2 * (1 + std::tanh(x * (x * x * 0.0356774081F + 0.797884561F)));
  if (f.kind == kSigmoid) return 1 / (1 + std::exp(-x));
  if (f.kind == kSilu) return x / (1 + std::exp(-x));
  if (f.kind == kMish) return x * std::tanh(softplus());
  if (f.kind == kSoftplus) return softplus();
  if (f.kind == kHardSwish) return x * clamp(x + 3, 0, 6) / 6;
  if (f.kind == kElu) return x < 0 ? f.a * std::expm1(x) : x;
  if (f.kind == kLeakyRelu) return x < 0 ? f.a * x : x;
  if (f.kind == kClamp) return clamp(x, f.a, f.b);
  return f.kind == kExp ? std::exp(x) : std::sqrt(x);
}

ELF_DEVICE void emit(const Output& output, const Place& place, float result) {
  const Buffer& y = output.y;
  if (output.gain != nullptr) {
    const int kind = output.classes != nullptr ? output.classes[place.cell] : 0;
    const int parameter = kind * y.channels + place.channel;
    result = result * output.gain[parameter] + output.bias[parameter];
  }
  if (output.residual != nullptr) result += load(y.precision, output.residual, place.index);
  store(y.precision, y.data, place.index, activate(output.activation, result));
}

// Calls `visit` with the address of an element among a caller's rows.
template <class Visit>
ELF_DEVICE void at_port(const Port& port, const Buffer& ours, const Place& place,
                        const Visit& visit) {
  int index =
      (place.cell / port.after * ours.used + place.channel) * port.after + place.cell % port.after;
  if (port.planes > 1) {
    const int plane = port.piece / port.planes;
    index = index % plane * port.planes + index / plane;
  }
  if (port.piece > 0)
    index = (index / port.piece * ours.boards + place.board) * port.piece + index % port.piece;
  if (port.dtype == DType::kFloat32) return visit(static_cast<float*>(port.data) + index);
  if (port.dtype == DType::kFloat64) return visit(static_cast<double*>(port.data) + index);
  if (port.dtype == DType::kInt32) return visit(static_cast<std::int32_t*>(port.data) + index);
  if (port.dtype == DType::kInt64) return visit(static_cast<std::int64_t*>(port.data) + index);
  visit(static_cast<std::uint8_t*>(port.data) + index);
}

ELF_DEVICE float element(const Read& read, const Buffer& y, const Place& place) {
  float x = 0;
  at_port(read.port, y, place, [&](const auto* number) { x = static_cast<float>(*number); });
  return x * read.factor;
}

ELF_DEVICE float element(const Copy& copy, const Buffer& y, const Place& place) {
  return load(y.precision, copy.x, place.index);
}

ELF_DEVICE float element(const Gather& gather, const Buffer& y, const Place& place) {
  const auto [start, size, index] = gather.origins[place.cell * y.channels + place.channel];
  if (size == 0) return 0;
  return load(y.precision, gather.memory,
              std::int64_t{start} * y.boards + (place.board * size + index));
}

ELF_DEVICE float element(const Binary& binary, const Buffer& y, const Place& place) {
  const auto& [kind, fill, one_cell] = binary.operation;
  const int of_board = place.board * y.channels + place.channel;
  const float a = load(y.precision, binary.a, one_cell[0] ? of_board : place.index);
  const float b = load(y.precision, binary.b, one_cell[1] ? of_board : place.index);
  using enum cpu::Binary::Kind;
  if (kind == kAdd) return a + b;
  if (kind == kSubtract) return a - b;
  if (kind == kMultiply) return a * b;
  if (kind == kDivide) return a / b;
  if (kind == kMax) return larger(a, b);
  if (kind == kMin) return -larger(-a, -b);
  return b == 0 ? a : fill;
}

ELF_DEVICE float element(const Pool& pool, const Buffer& y, const Place& place) {
  using enum cpu::Pooling::Kind;
  const auto [first, last, factor] = pool.windows[place.cell];
  float total = pool.kind == kMax ? -INFINITY : 0;
  for (int n = first; n < last; ++n) {
    const auto [cell, tap] = pool.reads[n];
    float x = load(y.precision, pool.x.data,
                   (place.board * pool.x.cells + cell) * y.channels + place.channel);
    if (pool.kind == kWeighted) x *= pool.weights[tap * y.channels + place.channel];
    total = pool.kind == kMax ? larger(total, x) : total + x;
  }
  return total * factor;
}

ELF_DEVICE float element(const Lookup& lookup, const Buffer& y, const Place& place) {
  const auto index_of = [&](int cell) {
    return load(y.precision, lookup.indices.data, place.board * lookup.indices.channels + cell);
  };
  const auto fits = [&](float index) {
    return index >= 0 && index < static_cast<float>(lookup.entries);
  };
  if (place.cell == 0 && place.channel == 0) {
    float fault = 0;
    for (int cell = 0; cell < y.cells; ++cell)
      fault = fits(index_of(cell)) ? fault : index_of(cell);
    lookup.faults[place.board] = fault;
  }
  const float index = index_of(place.cell);
  return fits(index) ? lookup.table[static_cast<std::int64_t>(index) * y.used + place.channel] : 0;
}

ELF_DEVICE float element(const MatMul& product, const Buffer& y, const Place& place) {
  const Buffer& a = product.a;
  const int matrix = place.board * product.count + place.cell / (a.cells / product.count);
  float sum = 0;
  for (int k = 0; k < a.used; ++k) {
    sum += load(y.precision, a.data, (place.board * a.cells + place.cell) * a.channels + k) *
           load(y.precision, product.b, (matrix * a.used + k) * y.channels + place.channel);
  }
  return sum;
}

template <class Step>
ELF_KERNEL(kStepThreads, 1)
void elementwise_kernel(ELF_CALL call) {
  const Step& step = *std::get_if<Step>(&call);
  const Buffer& y = step.output.y;
  const Place place(y, block_index() * kStepThreads + thread_index());
  if (place.board >= y.boards) return;
  if (place.channel >= y.used) return store(y.precision, y.data, place.index, 0);
  emit(step.output, place, element(step, y, place));
}

ELF_KERNEL(kStepThreads, 1) void write_kernel(ELF_CALL call) {
  const Write& write = *std::get_if<Write>(&call);
  const Place place(write.x, block_index() * kStepThreads + thread_index());
  if (place.board >= write.x.boards || place.channel >= write.x.used) return;
  const float x = load(write.x.precision, write.x.data, place.index);
  at_port(write.port, write.x, place, [&]<class T>(T* number) { *number = static_cast<T>(x); });
}

constexpr int group_count(const Normalize& norm) {
  return norm.output.y.rows() / norm.cells * (norm.output.y.used / norm.channels);
}

// A warp for each group.
ELF_KERNEL(kStepThreads, 1) void normalize_kernel(ELF_CALL call) {
  const Normalize& norm = *std::get_if<Normalize>(&call);
  const Buffer& y = norm.output.y;
  const int group = block_index() * (kStepThreads / kWarp) + thread_index() / kWarp;
  if (group >= group_count(norm)) return;
  const int across = y.used / norm.channels;
  const int corner = group / across * norm.cells * y.channels;
  const auto for_each_index = [&](int first, int width, const auto& visit) {
    for (int n = thread_index() % kWarp; n < norm.cells * width; n += kWarp)
      visit(corner + n / width * y.channels + first + n % width);
  };
  const auto for_each = [&](const auto& visit) {
    for_each_index(group % across * norm.channels, norm.channels,
                   [&](int index) { visit(index, load(y.precision, norm.x, index)); });
  };

  using enum Normalize::Kind;
  const bool softmax = norm.kind == kSoftmax || norm.kind == kLogSoftmax;
  const auto count = static_cast<float>(norm.cells * norm.channels);
  float centre = softmax ? -INFINITY : 0;
  if (norm.kind != kUncentred) {
    for_each([&](int, float x) { centre = softmax ? larger(centre, x) : centre + x; });
    centre = softmax ? warp_max(centre) : warp_sum(centre) / count;
  }
  float sum = 0;
  for_each(
      [&](int, float x) { sum += softmax ? std::exp(x - centre) : (x - centre) * (x - centre); });
  sum = warp_sum(sum);
  for_each([&](int index, float x) {
    x -= centre;
    if (softmax) x = norm.kind == kSoftmax ? std::exp(x) / sum : x - std::log(sum);
    emit(norm.output, {y, index}, softmax ? x : x / std::sqrt(sum / count + norm.epsilon));
  });
  if (group % across > 0) return;
  for_each_index(y.used, y.channels - y.used,
                 [&](int index) { store(y.precision, y.data, index, 0); });
}

template <class... Steps>
auto kernel_among(const Call& call) {
  void (*kernel)(Call) = nullptr;
  ((kernel = std::holds_alternative<Steps>(call) ? elementwise_kernel<Steps> : kernel), ...);
  return kernel;
}

}  // namespace

Launch elementwise_launch(const Call& call, const Output& output) {
  return Launch::over(kernel_among<Read, Copy, Gather, Binary, Pool, Lookup, MatMul>(call),
                      std::int64_t{output.y.rows()} * output.y.channels, kStepThreads);
}

Launch launch_of(const Write& write) {
  return Launch::over(write_kernel, std::int64_t{write.x.rows()} * write.x.channels, kStepThreads);
}

Launch launch_of(const Normalize& norm) {
  return Launch::over(normalize_kernel, std::int64_t{group_count(norm)} * kWarp, kStepThreads);
}

}  // namespace elf::gpu
