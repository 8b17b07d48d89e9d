#pragma once

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

// What the operators share.
namespace elf::ops {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;

// Calls the registered operator that has the signature of `Function`.
template <auto Function, class... Args>
auto dispatch(const char* name, Args&&... args) {
  static const auto handle = c10::Dispatcher::singleton()
                                 .findSchemaOrThrow(name, "")
                                 .typed<std::remove_pointer_t<decltype(Function)>>();
  return handle.call(std::forward<Args>(args)...);
}

inline void check_float(const Tensor& tensor, const char* name) {
  TORCH_CHECK_TYPE(tensor.scalar_type() == at::kFloat, name, " must be float32, not ",
                   tensor.scalar_type());
}

// [N, C, ...] as contiguous [N, ..., C]. A view if the tensor is already channels-last.
inline Tensor channels_last(const Tensor& tensor) { return tensor.movedim(1, -1).contiguous(); }

// The inverse, in the memory order of `model`, as torch.nn layers keep it. Autograd does not see
// the view, since operators run below it.
inline Tensor restore_channels(const Tensor& rows, const Tensor& model) {
  const Tensor result = rows.movedim(-1, 1);
  return model.suggest_memory_format() == at::MemoryFormat::Contiguous ? result.contiguous()
                                                                       : result;
}

// Calls body(begin, end, out) on each thread's share of `count` items, with `out` zeroed and of the
// given shape. The shares are added in a fixed order.
template <class Body>
Tensor parallel_sum(std::int64_t count, std::int64_t grain, at::IntArrayRef shape,
                    const Body& body) {
  const std::int64_t shares = std::clamp<std::int64_t>(count / grain, 1, at::get_num_threads());
  std::vector<Tensor> sums(shares);
  for (Tensor& sum : sums) sum = at::zeros(shape, at::kFloat);
  at::parallel_for(0, shares, 1, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t share = first; share < last; ++share) {
      body(count * share / shares, count * (share + 1) / shares, sums[share].data_ptr<float>());
    }
  });
  for (std::int64_t share = 1; share < shares; ++share) sums[0].add_(sums[share]);
  return sums[0];
}

}  // namespace elf::ops
