#pragma once

#include <string_view>
#include <vector>

#include "collectors/channel.h"
#include "kernels/gpu.h"

namespace elf {

// Where a model runs. Each of its devices has a copy.
struct Placement {
  static constexpr int kMaxDevices = 64;

  // `names` are such as "cpu", "cuda" and "cuda:0,cuda:1". Throws if a device is absent.
  static Placement parse(std::string_view names, std::string_view precision = "float32");

  // For the collectors, in the same order.
  std::vector<Device> devices() const;
  bool has_gpu() const;

  std::vector<const gpu::Gpu*> gpus = {nullptr};        // Null for a CPU.
  gpu::Precision precision = gpu::Precision::kFloat32;  // A CPU always computes in float32.
};

}  // namespace elf
