#include "models/torch/support.h"

#include <sys/mman.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>

#include "kernels/bounded_cache.h"
#include "kernels/cpu/elementwise.h"

namespace elf::ops {

void define(torch::Library& library, const std::string& schema,
            const std::function<torch::CppFunction()>& kernel,
            std::optional<torch::CppFunction> differentiable) {
  const std::string name = schema.substr(0, schema.find('('));
  library.def(torch::schema(schema.c_str()), {at::Tag::pt2_compliant_tag});
  library.impl(name.c_str(), c10::DispatchKey::CPU, kernel());
  library.impl(name.c_str(), c10::DispatchKey::Meta, kernel());
  library.impl(name.c_str(), c10::DispatchKey::Autograd,
               differentiable ? std::move(*differentiable)
                              : torch::autograd::autogradNotImplementedFallback());
}

void check_operand(const Tensor& tensor, const char* name, const Tensor& input,
                   at::ScalarType type) {
  TORCH_CHECK_TYPE(tensor.scalar_type() == type, name, " must be ", c10::getDtypeNames(type).first,
                   ", not ", c10::getDtypeNames(tensor.scalar_type()).first);
  TORCH_CHECK(tensor.device() == input.device(), name, " is on ", tensor.device(), ", not on ",
              input.device());
}

void check_vector(const Tensor& tensor, const char* name, const Tensor& input,
                  const c10::SymInt& size) {
  check_operand(tensor, name, input);
  TORCH_CHECK(tensor.dim() == 1 && tensor.sym_size(0) == size, name, " must have the shape [", size,
              "], not ", tensor.sym_sizes());
}

void check_blocks(const Tensor& weight, const Tensor& grid) {
  check_operand(grid, "the layout", grid.is_cpu() && weight.is_cuda() ? grid : weight, at::kBool);
  TORCH_CHECK(grid.dim() == 2, "the layout must have 2 axes, but its shape is ", grid.sym_sizes());
  TORCH_CHECK(weight.dim() >= 3 && weight.sym_size(-1) == weight.sym_size(-2),
              "the weight must be [blocks, *filter, block, block], not ", weight.sym_sizes());
}

void check_normalized(const Tensor& weight, const Tensor& gain, const Tensor& grid,
                      const Tensor& incoming) {
  check_operand(weight, "the weight", weight);
  check_blocks(weight, grid);
  check_vector(gain, "the gain", weight, grid.sym_size(1) * weight.sym_size(-1));
  if (!incoming.defined()) return;
  check_operand(incoming, "the gradient", weight);
  TORCH_CHECK(incoming.sym_sizes() == weight.sym_sizes(), "the gradient must have the shape ",
              weight.sym_sizes(), ", not ", incoming.sym_sizes());
}

int64_t taps_of(const Tensor& weight) {
  return c10::multiply_integers(weight.sizes().slice(1, weight.dim() - 3));
}

std::shared_ptr<const Tables> Tables::of(const Tensor& weight, const Tensor& grid) {
  // The key is the content, since nothing tells reliably that a tensor has changed.
  static BoundedCache<std::tuple<int64_t, int64_t, std::string>, Tables> cache;
  const Tensor cells = grid.cpu().contiguous();
  const void* data = cells.const_data_ptr();
  const auto make = [&] {
    const std::span bytes(static_cast<const std::uint8_t*>(data), cells.nbytes());
    return Tables{.layout = {bytes, grid.size(0), grid.size(1), weight.size(-1)},
                  .grid_bytes = bytes.size()};
  };
  auto tables = checked([&] {
    return cache.get({weight.size(-1), grid.size(0),
                      std::string(static_cast<const char*>(data), cells.nbytes())},
                     make);
  });
  TORCH_CHECK(weight.size(0) == std::ssize(tables->layout.cells()), "the layout has ",
              tables->layout.cells().size(), " blocks, but the weight has ", weight.size(0));
  return tables;
}

std::size_t Tables::bytes() const {
  return grid_bytes + layout.cells().size() * (2 * sizeof(Layout::Cell) + sizeof(int)) +
         (layout.segments().size() + transposed.segments().size()) * sizeof(Layout::Segment);
}

Tensor allocate(c10::SymIntArrayRef shape, const Tensor& like) {
  Tensor tensor = at::empty_symint(shape, like.options());
  // Faulting in small pages can cost more than a sparse product spends on filling them.
  constexpr std::size_t kHugePage = 2 << 20;
  if (tensor.is_cpu() && tensor.nbytes() >= 2 * kHugePage) {
    void* start = tensor.data_ptr();
    std::size_t bytes = tensor.nbytes();
    std::align(kHugePage, 1, start, bytes);
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return tensor;
}

void transpose_boards(const Tensor& from, int64_t rows, const Tensor& to) {
  if (to.numel() == 0) return;
  const int64_t size = from.numel() / from.size(0);
  const auto* in = from.const_data_ptr<float>();
  auto* out = to.data_ptr<float>();
  at::parallel_for(0, from.size(0), (1 << 14) / size + 1, [&](int64_t begin, int64_t end) {
    cpu::transpose_each(in + begin * size, end - begin, rows, size / rows, out + begin * size);
  });
}

bool has_channels_last(const Tensor& tensor) {
  // Torch names no such format for three axes.
  return tensor.dim() == 3 ? tensor.sym_stride(1) < tensor.sym_stride(2)
                           : tensor.suggest_memory_format() != at::MemoryFormat::Contiguous;
}

Tensor channels_last(const Tensor& tensor) {
  const Tensor moved = tensor.movedim(1, -1);
  if (tensor.is_meta() || moved.is_contiguous() || !tensor.is_contiguous()) {
    return moved.contiguous();
  }
  Tensor rows = allocate(moved.sym_sizes(), tensor);
  transpose_boards(tensor, tensor.size(1), rows);
  return rows;
}

Tensor restore_channels(const Tensor& rows, const Tensor& model) {
  Tensor moved = rows.movedim(-1, 1);
  if (has_channels_last(model)) return moved;
  if (rows.is_meta() || moved.is_contiguous()) return moved.contiguous();
  Tensor result = allocate(moved.sym_sizes(), rows);
  transpose_boards(rows, rows.numel() / rows.size(0) / rows.size(-1), result);
  return result;
}

int64_t threads_for(double work) {
  constexpr double kWorkPerThread = 1 << 17;
  return static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, at::get_num_threads()));
}

Tensor parallel_sum(int64_t count, int64_t shares, at::IntArrayRef shape,
                    c10::function_ref<void(int64_t, int64_t, float*)> body) {
  shares = std::clamp<int64_t>(std::min(shares, count), 1, at::get_num_threads());
  std::vector<Tensor> sums(shares);
  for (Tensor& sum : sums) sum = at::empty(shape, at::kFloat);
  at::parallel_for(0, shares, 1, [&](int64_t first, int64_t last) {
    for (int64_t share = first; share < last; ++share) {
      body(count * share / shares, count * (share + 1) / shares, sums[share].data_ptr<float>());
    }
  });
  for (int64_t share = 1; share < shares; ++share) sums[0].add_(sums[share]);
  return sums[0];
}

}  // namespace elf::ops
