#pragma once

#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include <algorithm>

#include "elf_core/error.h"
#include "kernels/layout.h"
#include "models/torch/functional.h"

// What the operators share.
namespace elf::ops {

using at::Tensor;
using nn::OptionalTensor;
using std::int64_t;

// Calls the registered operator that has the signature of `Function`.
template <auto Function, class... Args>
auto dispatch(const char* name, Args&&... args) {
  static const auto handle = c10::Dispatcher::singleton()
                                 .findSchemaOrThrow(name, "")
                                 .typed<std::remove_pointer_t<decltype(Function)>>();
  return handle.call(std::forward<Args>(args)...);
}

// Defines an operator whose `kernel` runs on the CPU, and gives only shapes for meta tensors.
// Without a `differentiable` version, asking for its gradient is an error.
void define(torch::Library& library, const std::string& schema,
            const std::function<torch::CppFunction()>& kernel,
            std::optional<torch::CppFunction> differentiable = {});

template <auto Function>
torch::CppFunction kernel() {
  return torch::CppFunction(TORCH_FN(Function));
}

// Python sees a ValueError where `make` refuses its arguments.
template <class Make>
auto checked(const Make& make) {
  try {
    return make();
  } catch (const Error& error) {
    C10_THROW_ERROR(ValueError, error.what());
  }
}

// Checks the dtype, and that it is on the device of `input`.
void check_operand(const Tensor& tensor, const char* name, const Tensor& input,
                   at::ScalarType type = at::kFloat);
void check_vector(const Tensor& tensor, const char* name, const Tensor& input,
                  const c10::SymInt& size);
// A GPU's weight may have its grid on the CPU.
void check_blocks(const Tensor& weight, const Tensor& grid);
// For l2_normalize. The gradient of its result may be undefined.
void check_normalized(const Tensor& weight, const Tensor& gain, const Tensor& grid,
                      const Tensor& incoming);
int64_t taps_of(const Tensor& weight);

// A size that a kernel's tables depend on. A tracer takes it for a constant.
inline int64_t fixed_size(const Tensor& tensor, int64_t axis) {
  return tensor.sym_size(axis).guard_int(__FILE__, __LINE__);
}

// What a grid's products need, shared by all calls on an equal grid.
struct Tables {
  // Throws unless `weight` has the grid's blocks.
  static std::shared_ptr<const Tables> of(const Tensor& weight, const Tensor& grid);
  std::size_t bytes() const;

  Layout layout;
  Layout transposed = layout.transposed();
  std::vector<int> blocks_by_input = layout.blocks_by_input();
  std::size_t grid_bytes = 0;
};

// Uninitialised, with the dtype and device of `like`.
Tensor allocate(c10::SymIntArrayRef shape, const Tensor& like);

// Transposes each of the contiguous boards of `from`, a matrix of so many rows, into `to`.
void transpose_boards(const Tensor& from, int64_t rows, const Tensor& to);
// Whether a layer's result on [N, C, ...] should have its channels last in memory.
bool has_channels_last(const Tensor& tensor);
// [N, C, ...] as contiguous [N, ..., C]. A view if the tensor is already channels-last.
Tensor channels_last(const Tensor& tensor);
// The inverse, in the memory order of `model`, as torch.nn layers keep it. Autograd does not see
// the view, since operators run below it.
Tensor restore_channels(const Tensor& rows, const Tensor& model);

// How many threads repay their start on so many multiply-adds.
int64_t threads_for(double work);

// Calls body(begin, end, out) on each of `shares` runs of `count` items, with an `out` of the given
// shape for it to write. The results are added in a fixed order.
Tensor parallel_sum(int64_t count, int64_t shares, at::IntArrayRef shape,
                    c10::function_ref<void(int64_t, int64_t, float*)> body);

}  // namespace elf::ops
