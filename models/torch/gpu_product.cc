#include "models/torch/gpu_product.h"

#include <dlfcn.h>

#include "kernels/bounded_cache.h"
#include "kernels/tiling.h"

namespace elf::ops {
namespace {

// LibTorch's stable C interface, which a build for CPUs lacks, and so cannot be linked.
void* current_stream(const Tensor& tensor) {
  if (!tensor.is_cuda()) return nullptr;
  static const auto get = reinterpret_cast<int (*)(int, void**)>(dlsym(
      dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD), "aoti_torch_get_current_cuda_stream"));
  void* stream = nullptr;
  TORCH_CHECK(get != nullptr && get(tensor.get_device(), &stream) == 0,
              "LibTorch gave no CUDA stream");
  return stream;
}

const gpu::Gpu& gpu_of(const Tensor& tensor) {
  return gpu::Gpu::open(std::max<int>(tensor.get_device(), 0));
}

void launch(const Tensor& on, const gpu::Call& call) {
  gpu_of(on).launch(current_stream(on), call);
}

// Contiguous, and on a boundary of 16 bytes.
Tensor aligned(const Tensor& tensor) {
  const Tensor dense = tensor.contiguous();
  return reinterpret_cast<std::uintptr_t>(dense.const_data_ptr()) % 16 == 0 ? dense : dense.clone();
}

Tensor as_floats(const Tensor& tensor) {
  return at::isReducedFloatingType(tensor.scalar_type()) ? tensor.to(at::kFloat) : tensor;
}

OptionalTensor as_floats(const OptionalTensor& tensor) {
  return tensor ? OptionalTensor(as_floats(*tensor)) : std::nullopt;
}

const float* floats_of(const Tensor& tensor) {
  return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr;
}

gpu::Buffer buffer_of(const Tensor& rows, int64_t channels) {
  using enum gpu::Precision;
  const at::ScalarType type = rows.scalar_type();
  return gpu::buffer_of(type == at::kHalf       ? kFloat16
                        : type == at::kBFloat16 ? kBFloat16
                                                : kFloat32,
                        const_cast<void*>(rows.const_data_ptr()), rows.numel() / channels, 1,
                        channels, channels);
}

// A product's tables on one device.
struct DeviceTables {
  static std::shared_ptr<const DeviceTables> of(const std::shared_ptr<const Tables>& tables,
                                                const std::optional<Geometry>& geometry,
                                                int64_t taps, bool adjoint, at::Device device);
  std::size_t bytes() const { return host_bytes + memory.nbytes(); }

  Tensor memory;
  gpu::Tiles tiles;
  gpu::Sources sources;
  std::size_t host_bytes;  // That its key keeps alive.
};

std::shared_ptr<const DeviceTables> DeviceTables::of(const std::shared_ptr<const Tables>& tables,
                                                     const std::optional<Geometry>& geometry,
                                                     int64_t taps, bool adjoint,
                                                     at::Device device) {
  using Key =
      std::tuple<std::shared_ptr<const Tables>, std::optional<Geometry>, int64_t, bool, int>;
  // Never destroyed, since CUDA may have shut down by then.
  static auto& cache = *new BoundedCache<Key, DeviceTables>;
  return cache.get({tables, geometry, taps, adjoint, device.index()}, [&] {
    const gpu::Tiling tiling(tables->layout, adjoint);
    const std::optional<Geometry> reads = geometry && adjoint ? geometry->adjoint() : geometry;
    std::vector<std::int32_t> both =
        reads ? gpu::source_table(*reads) : std::vector<std::int32_t>();
    const int64_t first_tile = std::ssize(both);
    both.insert(both.end(), tiling.table.begin(), tiling.table.end());
    const Tensor host = at::empty({std::ssize(both)}, at::kInt);
    std::ranges::copy(both, host.data_ptr<std::int32_t>());
    const Tensor memory = host.to(device);
    const auto* start = memory.const_data_ptr<std::int32_t>();
    return DeviceTables{memory, tiling.on_gpu(start + first_tile, taps),
                        reads ? gpu::sources_on_gpu(*reads, start) : gpu::Sources{},
                        tables->bytes()};
  });
}

}  // namespace

GpuProduct::GpuProduct(const Tensor& x, const Tensor& weight, const Tensor& grid,
                       const OptionalTensor& gates, const Geometry::Settings* settings)
    : ProductOperands(x, as_floats(weight), grid, as_floats(gates), settings,
                      at::isReducedFloatingType(x.scalar_type()) && x.element_size() == 2
                          ? x.scalar_type()
                          : at::kFloat) {}

Tensor GpuProduct::rows_of(const Tensor& tensor) const {
  return aligned(geometry_ ? tensor.movedim(1, -1) : tensor);
}

Tensor GpuProduct::product(const Tensor& source, const Tensor& bias, bool adjoint) const {
  std::vector<c10::SymInt> shape = adjoint ? x_.sym_sizes().vec() : result_shape();
  if (geometry_) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  Tensor y = allocate(shape, x_);
  if (y.numel() > 0) {
    const auto tables = DeviceTables::of(tables_, geometry_, taps_, adjoint, x_.device());
    const Tensor packed = at::empty({tables->tiles.elements()}, x_.options());
    const gpu::Buffer from = buffer_of(source, tables->tiles.inputs);
    launch(x_, gpu::Pack{from.precision, tables->tiles, floats_of(weight_), floats_of(gates_),
                         packed.data_ptr()});
    launch(x_, gpu::Product{tables->tiles,
                            tables->sources,
                            packed.data_ptr(),
                            from.data,
                            {.y = buffer_of(y, tables->tiles.outputs), .bias = floats_of(bias)}});
  }
  if (!geometry_) return y;
  return has_channels_last(x_) ? y.movedim(-1, 1) : y.movedim(-1, 1).contiguous();
}

Tensor GpuProduct::forward(const OptionalTensor& bias) const {
  const OptionalTensor offsets = as_floats(bias);
  check_bias(offsets);
  return product(rows_of(x_), offsets ? aligned(*offsets) : Tensor(), false);
}

Tensor GpuProduct::weight_gradient(const Tensor& dy) const {
  Tensor dw = allocate(weight_.sym_sizes(), weight_);
  if (dy.numel() == 0 || dw.numel() == 0) return dw.zero_();
  const auto tables = DeviceTables::of(tables_, geometry_, taps_, false, x_.device());
  const gpu::Tiles& tiles = tables->tiles;
  const Tensor x = rows_of(x_);
  const gpu::Buffer gradient = buffer_of(dy, tiles.outputs);
  // Enough warps to fill the GPU, each with enough rows to repay its copy of the sums.
  constexpr int kWarpsForEachProcessor = 16;
  const int warps = kWarpsForEachProcessor * gpu_of(x_).size().processors;
  const int shares =
      std::max(std::min(warps / (tiles.count * tiles.taps), gradient.rows() / 128), 1);
  const Tensor sums = at::empty({shares, tiles.elements()}, weight_.options());
  launch(x_, gpu::TileGradient{tiles, tables->sources, buffer_of(x, tiles.inputs).data, gradient,
                               shares, sums.data_ptr<float>()});
  launch(x_, gpu::BlockGradient{tiles, floats_of(sums), shares, floats_of(gates_),
                                dw.data_ptr<float>()});
  return dw;
}

std::tuple<Tensor, Tensor> GpuProduct::gradients(const Tensor& dy, bool of_input,
                                                 bool of_weight) const {
  check_gradient(dy);
  const Tensor rows = rows_of(dy);
  return {of_input ? product(rows, {}, true) : at::empty({0}, x_.options()),
          of_weight ? weight_gradient(rows) : at::empty({0}, x_.options())};
}

std::tuple<Tensor, Tensor> normalize_on_gpu(const Tensor& weight, const Tensor& gain,
                                            const Tensor& grid, const Tensor& incoming) {
  const Tensor blocks = as_floats(weight).contiguous();
  const Tensor gains = as_floats(gain).contiguous();
  const Tensor gradient = incoming.defined() ? as_floats(incoming).contiguous() : Tensor();
  check_normalized(blocks, gains, grid, gradient);
  const auto tables =
      DeviceTables::of(Tables::of(blocks, grid), {}, taps_of(blocks), false, blocks.device());
  const Tensor result = allocate(blocks.sym_sizes(), blocks);
  const Tensor dgain = allocate(gains.sym_sizes(), gains);
  launch(blocks, gpu::NormalizeWeights{tables->tiles, floats_of(blocks), floats_of(gains),
                                       result.data_ptr<float>(), floats_of(gradient),
                                       incoming.defined() ? dgain.data_ptr<float>() : nullptr});
  return {result.to(weight.scalar_type()), dgain.to(gain.scalar_type())};
}

}  // namespace elf::ops
