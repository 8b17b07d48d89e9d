#include "models/gpu/recording.h"

#include <algorithm>
#include <utility>

#include "kernels/tiling.h"

namespace elf::gpu {
namespace {

class Recorder {
 public:
  Recorder(const Routine& routine, const Towers& towers, const Constants& constants,
           const Workspace& workspace)
      : routine_(routine), towers_(towers), constants_(constants), workspace_(workspace) {}

  Recording record() {
    auto port = workspace_.ports.begin();
    for (const Routine::Transfer& read : routine_.reads)
      add(Read{*port++, read.factor, {buffer(read.buffer, read.form)}});
    for (std::size_t first = 0; first < routine_.steps.size(); first = towers_.ends[first])
      towers_.ends[first] > first + 1 ? add_tower(first, towers_.ends[first]) : add_step(first);
    for (const Routine::Transfer& write : routine_.writes)
      add(Write{buffer(write.buffer, write.form), *port++});
    return std::move(recording_);
  }

 private:
  void add(const Call& call) { recording_.calls.push_back(call); }

  template <class T>
  const T* constant(std::size_t offset) const {
    return offset > 0 ? reinterpret_cast<const T*>(workspace_.constants.get() + offset) : nullptr;
  }

  std::byte* address(int index) const {
    const MemoryPlan& plan = towers_.memory;
    return workspace_.scratch.get() +
           plan.starts[plan.slots[index]] * workspace_.rows * bytes_of(workspace_.precision);
  }
  Buffer buffer(int index, const Form& form) const {
    return buffer_of(workspace_.precision, address(index), workspace_.rows, form.cells(),
                     form.padded(), form.channels);
  }
  Buffer buffer(int index) const { return buffer(index, routine_.buffers[index]); }

  Output output_of(std::size_t index) const {
    const Step& step = routine_.steps[index];
    const Constants::Offsets& at = constants_.steps[index];
    return {buffer(step.output),
            constant<float>(at.gain),
            constant<float>(at.bias),
            constant<std::int32_t>(at.classes),
            step.residual ? address(*step.residual) : nullptr,
            step.activation};
  }

  Product product_of(std::size_t index) const {
    const Step& step = routine_.steps[index];
    const Constants::Offsets& at = constants_.steps[index];
    const std::optional<Geometry>& geometry = step.as<Step::Product>()->geometry;
    Product product{at.tiles,
                    geometry ? sources_on_gpu(*geometry, constant<void>(at.sources)) : Sources{},
                    constant<void>(at.weights), address(step.inputs[0]), output_of(index)};
    product.tiles.table = constant<std::int32_t>(at.table);
    return product;
  }

  void add_tower(std::size_t first, std::size_t end) {
    const Buffer x = buffer(routine_.steps[first].inputs[0]);
    const auto* layers =
        reinterpret_cast<const Tower::Layer*>(workspace_.layers.get()) + recording_.layers.size();
    int widest = x.channels;
    for (std::size_t index = first; index < end; ++index) {
      Product product = product_of(index);
      if (towers_.resident[routine_.steps[index].output]) product.output.y.data = nullptr;
      widest = std::max(widest, product.output.y.channels);
      recording_.layers.push_back({product, towers_.adds_skipped[index]});
    }
    const int usual_tile = constants_.steps[(first + end) / 2].tiles.size;
    add(Tower{x, layers, static_cast<int>(end - first), Tower::row_bytes(widest, usual_tile)});
  }

  void add_product(Product product) {
    cpu::Activation& activation = product.output.activation;
    if (activation.kind <= cpu::Activation::Kind::kRelu) return add(product);
    const Buffer& y = product.output.y;
    const Copy after{y.data, {.y = y, .activation = std::exchange(activation, {})}};
    add(product);
    add(after);
  }

  void add_step(std::size_t index) {
    const Step& step = routine_.steps[index];
    const Constants::Offsets& at = constants_.steps[index];
    const Output output = output_of(index);
    const auto input = [&](int nth) { return buffer(step.inputs[nth]); };
    using enum Normalize::Kind;
    if (step.as<Step::Product>() != nullptr) {
      add_product(product_of(index));
    } else if (step.as<Step::Gather>() != nullptr) {
      add(Gather{workspace_.scratch.get(), constant<Gather::Origin>(at.table), output});
    } else if (const auto* binary = step.as<cpu::Binary>()) {
      add(Binary{*binary, input(0).data, input(1).data, output});
    } else if (const auto* pooling = step.as<cpu::Pooling>()) {
      add(Pool{pooling->kind, constant<Pool::Window>(at.table),
               constant<cpu::Pooling::Read>(at.sources), constant<float>(at.weights), input(0),
               output});
    } else if (const auto* softmax = step.as<Step::Softmax>()) {
      add(Normalize{softmax->log ? kLogSoftmax : kSoftmax, 1, output.y.used, 0, input(0).data,
                    output});
    } else if (const auto* norm = step.as<cpu::Normalization>()) {
      add(Normalize{norm->centred ? kCentred : kUncentred, static_cast<int>(norm->cells),
                    static_cast<int>(norm->channels), norm->epsilon, input(0).data, output});
    } else if (const auto* lookup = step.as<Step::Lookup>()) {
      add(Lookup{constant<float>(at.weights), static_cast<int>(lookup->table.shape[0]), input(0),
                 reinterpret_cast<float*>(workspace_.faults.get()) + index * workspace_.rows,
                 output});
    } else if (const auto* product = step.as<Step::MatMul>()) {
      add(MatMul{static_cast<int>(product->count), input(0), input(1).data, output});
    } else {
      add(Copy{input(0).data, output});
    }
  }

  const Routine& routine_;
  const Towers& towers_;
  const Constants& constants_;
  const Workspace& workspace_;
  Recording recording_;
};

}  // namespace

Recording Recording::of(const Routine& routine, const Towers& towers, const Constants& constants,
                        const Workspace& workspace) {
  return Recorder(routine, towers, constants, workspace).record();
}

}  // namespace elf::gpu
