#include "models/plan.h"

#include <algorithm>
#include <map>

#include "elf_core/error.h"
#include "kernels/cpu/vector_products.h"
#include "models/border.h"

namespace elf {

using std::int64_t;

// One run of a plan.
class Plan::Call {
 public:
  Call(const Plan& plan, int64_t rows) : plan_(plan), rows_(rows) {
    thread_local Floats memory;
    scratch_ = memory.reserve(plan.memory_.floats(rows));
  }

  float* address(int buffer) const { return scratch_ + plan_.memory_.offset(buffer, rows_); }

  void run(const Step& step, const Kernel& kernel) const {
    const Form& form = form_of(step.output);
    float* y = address(step.output);
    cpu::Epilogue epilogue{.relu = step.activation.kind == cpu::Activation::Kind::kRelu};
    if (step.residual) epilogue.residual = address(*step.residual);
    if (step.affine) {
      epilogue.gain = step.affine->gain.data();
      epilogue.bias = step.affine->bias.data();
      if (!step.affine->classes.empty()) epilogue.classes = step.affine->classes.data();
    }

    const float* x = step.as<Step::Copy>() != nullptr ? address(step.inputs[0]) : y;
    const bool activates = step.activation && !epilogue.relu;
    if (kernel.convolution) {
      kernel.convolution->run(address(step.inputs[0]), epilogue, y, rows_ * kernel.boards, {});
      if (activates) cpu::activate(step.activation, y, y, rows_ * form.size());
    } else {
      std::visit([&](const auto& core) { this->compute(core, step, kernel, y); }, step.core);
      activates ? cpu::activate(step.activation, epilogue, extent_of(step.output), x, y)
                : cpu::apply_epilogue(epilogue, extent_of(step.output), x, y);
    }
    cpu::clear_padding(extent_of(step.output), form.channels, y);
  }

 private:
  const Form& form_of(int buffer) const { return plan_.routine_.buffers[buffer]; }
  cpu::Extent extent_of(int buffer) const {
    return {rows_, form_of(buffer).cells(), form_of(buffer).padded()};
  }

  template <class Core>
  void compute(const Core& core, const Step& step, const Kernel& kernel, float* y) const {
    const float* x = step.inputs.empty() ? nullptr : address(step.inputs[0]);
    const cpu::Extent extent = extent_of(step.output);
    const int64_t channels = form_of(step.output).channels;
    if constexpr (std::is_same_v<Core, Step::Product>) {
      cpu::multiply(kernel.weights->layout, kernel.weights->data, nullptr, x, y,
                    rows_ * extent.cells);
    } else if constexpr (std::is_same_v<Core, Step::Softmax>) {
      cpu::softmax(core.log, extent, channels, x, y);
    } else if constexpr (std::is_same_v<Core, cpu::Normalization>) {
      cpu::normalize(core, extent, channels, x, y);
    } else if constexpr (std::is_same_v<Core, cpu::Binary>) {
      cpu::combine(core, extent, x, address(step.inputs[1]), y);
    } else if constexpr (std::is_same_v<Core, cpu::Pooling>) {
      cpu::pool(core, extent_of(step.inputs[0]), x, y);
    } else if constexpr (std::is_same_v<Core, Step::Gather>) {
      gather(core, step, y);
    } else if constexpr (std::is_same_v<Core, Step::Lookup>) {
      look_up(core.table, x, form_of(step.inputs[0]), extent.channels, y);
    } else if constexpr (std::is_same_v<Core, Step::MatMul>) {
      multiply_matrices(core.count, step, y);
    }
  }

  void gather(const Step::Gather& core, const Step& step, float* y) const {
    thread_local std::vector<const float*> sources;
    sources.resize(step.inputs.size());
    for (int64_t row = 0; row < rows_; ++row) {
      for (std::size_t n = 0; n < sources.size(); ++n) {
        sources[n] = address(step.inputs[n]) + row * form_of(step.inputs[n]).size();
      }
      cpu::gather(core.runs, sources.data(), y + row * form_of(step.output).size());
    }
  }

  void look_up(const Tensor& table, const float* indices, const Form& form, int64_t stride,
               float* y) const {
    for (int64_t row = 0; row < rows_; ++row) {
      for (const float index : std::span(indices + row * form.size(), form.channels)) {
        require(index >= 0 && index < static_cast<float>(table.shape[0]),
                "index {} is outside an embedding of {} rows", index, table.shape[0]);
        std::copy_n(table.data<float>() + static_cast<int64_t>(index) * table.shape[1],
                    table.shape[1], y);
        y += stride;
      }
    }
  }

  void multiply_matrices(int64_t count, const Step& step, float* y) const {
    const Form& a = form_of(step.inputs[0]);
    const int64_t height = a.cells() / count;
    const int64_t width = form_of(step.output).padded();
    const float* left = address(step.inputs[0]);
    const float* right = address(step.inputs[1]);
    for (int64_t n = 0; n < rows_ * count; ++n) {
      cpu::mix_vectors(left + n * height * a.padded(), a.padded(), static_cast<int>(height),
                       static_cast<int>(a.channels), right + n * a.channels * width, width,
                       y + n * height * width, width, static_cast<int>(width));
    }
  }

  const Plan& plan_;
  int64_t rows_;
  float* scratch_;
};

Plan::Plan(Routine routine, std::vector<Value> inputs, std::vector<Value> outputs)
    : routine_(std::move(routine)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
  std::map<const Filters*, std::shared_ptr<const PackedWeights>> packed;
  std::vector<bool> overwrites_residual;
  for (const Step& step : routine_.steps) {
    Kernel& kernel = kernels_.emplace_back();
    work_ += routine_.buffers[step.output].size();
    if (const auto* product = step.as<Step::Product>()) {
      auto& weights = packed[product->filters.get()];
      const bool is_new = !weights;
      if (is_new) weights = pack_weights(*product->filters);
      kernel.weights = weights;
      int64_t floats = weights->layout.weight_count() * product->filters->taps;
      work_ += routine_.buffers[step.output].cells() * floats;
      if (product->geometry) {
        // The method must not depend on the batch, or a row's result would.
        constexpr int64_t kManyBoards = 1 << 20;
        kernel.convolution =
            cpu::Convolution::make(weights->layout, weights->data, *product->geometry, kManyBoards);
        kernel.boards = routine_.buffers[step.output].cells() / product->geometry->result_cells();
        floats = kernel.convolution->weight_floats();
      }
      if (is_new) weight_floats_ += floats;
    }
    overwrites_residual.push_back(kernel.convolution && kernel.convolution->is_winograd());
  }
  memory_ = plan_memory(routine_, overwrites_residual);
  choose_group();
}

// As many rows as half of the weights need to repay their fetching, unless that costs more in
// fetching the activations.
void Plan::choose_group() {
  std::map<int64_t, int64_t> weights_by_rows;
  int64_t total = 0;
  for (std::size_t index = 0; index < kernels_.size(); ++index) {
    const auto& [weights, convolution, boards] = kernels_[index];
    if (!weights) continue;
    const int64_t cells = routine_.buffers[routine_.steps[index].output].cells();
    const int64_t rows = convolution && convolution->is_winograd()
                             ? (convolution->preferred_boards() + boards - 1) / boards
                             : (cpu::kChunkRows + cells - 1) / cells;
    const int64_t floats =
        convolution ? convolution->weight_floats() : weights->layout.weight_count();
    weights_by_rows[rows] += floats;
    total += floats;
  }
  group_ = cpu::kChunkRows;
  int64_t served = 0;
  for (const auto& [rows, floats] : weights_by_rows) {
    group_ = rows;
    served += floats;
    if (served * 2 >= total) break;
  }
  constexpr int64_t kFloatsInFlight = 1 << 20;
  group_ = std::clamp<int64_t>(std::max(kFloatsInFlight, total / 4) / memory_.floats(1), 1, group_);
}

void Plan::run(std::span<const Rows> inputs, std::span<const Rows> outputs, int64_t rows) const {
  const Call call(*this, rows);
  for (const Routine::Transfer& read : routine_.reads) {
    read_rows(inputs_[read.port], inputs[read.port], rows, read, call.address(read.buffer));
  }
  for (std::size_t index = 0; index < kernels_.size(); ++index)
    call.run(routine_.steps[index], kernels_[index]);
  for (const Routine::Transfer& write : routine_.writes) {
    if (outputs[write.port].data == nullptr) continue;
    write_rows(call.address(write.buffer), write.form, rows, outputs_[write.port],
               outputs[write.port]);
  }
}

}  // namespace elf
