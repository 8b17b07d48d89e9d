#include "models/gpu/constants.h"

#include <cstring>
#include <map>

#include "kernels/tiling.h"
#include "models/compiler/pack_weights.h"

namespace elf::gpu {
namespace {

// Arrays in the host's memory, laid out as they will be on the GPU.
class Image {
 public:
  std::size_t reserve(std::size_t bytes) {
    const std::size_t offset = bytes_.size();
    bytes_.resize(offset + (bytes + kAlignment - 1) / kAlignment * kAlignment);
    return offset;
  }

  template <class Items>
  std::size_t add(const Items& items) {
    const auto bytes = std::as_bytes(std::span(items));
    if (bytes.empty()) return 0;
    const std::size_t offset = reserve(bytes.size());
    std::memcpy(&bytes_[offset], bytes.data(), bytes.size());
    return offset;
  }

  std::size_t size() const { return bytes_.size(); }

  Gpu::Memory upload(const Gpu& gpu, void* stream) const {
    Gpu::Memory memory = gpu.allocate(size());
    gpu.copy(stream, {memory.get(), bytes_.data(), size()});
    return memory;
  }

 private:
  static constexpr std::size_t kAlignment = 256;

  std::vector<std::byte> bytes_{kAlignment};  // So that no array is at offset 0.
};

std::vector<Gather::Origin> origins_of(const Step::Gather& gather, const Step& step,
                                       const Routine& routine, const MemoryPlan& scratch) {
  std::vector<Gather::Origin> origins;
  for (const cpu::Run& run : gather.runs) {
    if (run.source == cpu::Run::kZeros) {
      origins.resize(origins.size() + run.length);
      continue;
    }
    const int buffer = step.inputs[run.source];
    for (int n = 0; n < run.length; ++n) {
      origins.push_back({static_cast<int>(scratch.starts[scratch.slots[buffer]]),
                         static_cast<int>(routine.buffers[buffer].size()),
                         run.start + n * run.stride});
    }
  }
  return origins;
}

std::vector<Pool::Window> windows_of(const cpu::Pooling& pooling) {
  std::vector<Pool::Window> windows;
  int first = 0;
  for (const auto [reads, factor] : pooling.windows)
    first = windows.emplace_back(Pool::Window{first, first + reads, factor}).last;
  return windows;
}

}  // namespace

Constants::Constants(const Gpu& gpu, Precision precision, const Routine& routine,
                     const MemoryPlan& scratch) {
  Image image;
  Image unpacked;
  std::map<const Filters*, std::pair<Offsets, std::size_t>> products;  // With the unpacked blocks.
  for (const Step& step : routine.steps) {
    Offsets& at = steps.emplace_back();
    if (const auto* product = step.as<Step::Product>()) {
      const Filters& filters = *product->filters;
      if (!products.contains(&filters)) {
        const auto blocks = pack_weights(filters);
        const Tiling tiling(blocks->layout, false);
        const Tiles tiles = tiling.on_gpu(nullptr, filters.taps);
        products[&filters] = {
            {.table = image.add(tiling.table),
             .weights = image.reserve(tiles.elements() * bytes_of(precision)),
             .tiles = tiles},
            unpacked.add(std::span(blocks->data, blocks->layout.weight_count() * filters.taps))};
      }
      at = products[&filters].first;
      if (product->geometry) at.sources = image.add(source_table(*product->geometry));
    } else if (const auto* gather = step.as<Step::Gather>()) {
      at.table = image.add(origins_of(*gather, step, routine, scratch));
    } else if (const auto* pooling = step.as<cpu::Pooling>()) {
      at.table = image.add(windows_of(*pooling));
      at.sources = image.add(pooling->reads);
      at.weights = image.add(pooling->weights);
    } else if (const auto* lookup = step.as<Step::Lookup>()) {
      at.weights = image.add(std::span(lookup->table.data<float>(), lookup->table.size()));
    }
    if (!step.affine) continue;
    at.gain = image.add(step.affine->gain);
    at.bias = image.add(step.affine->bias);
    at.classes = image.add(step.affine->classes);
  }

  const Gpu::Handle stream = gpu.make_stream();
  bytes = image.size();
  memory = image.upload(gpu, stream.get());
  const Gpu::Memory blocks = unpacked.upload(gpu, stream.get());
  for (const auto& [filters, entry] : products) {
    const auto& [at, first_block] = entry;
    Tiles tiles = at.tiles;
    tiles.table = reinterpret_cast<const std::int32_t*>(memory.get() + at.table);
    gpu.launch(stream.get(),
               Pack{precision, tiles, reinterpret_cast<const float*>(blocks.get() + first_block),
                    nullptr, memory.get() + at.weights});
  }
  gpu.wait(stream.get());
}

}  // namespace elf::gpu
