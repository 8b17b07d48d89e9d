#include "models/placement.h"

#include <algorithm>
#include <array>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

constexpr std::array<std::string_view, 3> kPrecisions = {"float32", "float16", "bfloat16"};

const gpu::Gpu* open_device(std::string_view given) {
  const std::string name = lower_case(given);
  const std::size_t colon = name.find(':');
  const std::string kind = name.substr(0, colon);
  int index = 0;
  const bool numbered = colon == std::string::npos || parse_number(name.substr(colon + 1), index);
  require((kind == "cpu" || kind == "cuda") && numbered && index >= 0,
          "'{}' is no device; the devices are cpu, cuda and cuda:NUMBER",
          printable(std::string(given)));
  return kind == "cuda" ? &gpu::Gpu::open(index) : nullptr;
}

}  // namespace

Placement Placement::parse(std::string_view names, std::string_view precision) {
  const auto* found = std::ranges::find(kPrecisions, lower_case(precision));
  require(found != kPrecisions.end(), "the precision must be one of {}, not '{}'",
          comma_list(kPrecisions), printable(std::string(precision)));
  const std::vector<std::string_view> listed = split(names, ",");
  require_range("the number of devices", std::ssize(listed), 1, kMaxDevices);
  Placement placement{{}, static_cast<gpu::Precision>(found - kPrecisions.begin())};
  for (const std::string_view name : listed) placement.gpus.push_back(open_device(name));
  return placement;
}

std::vector<Device> Placement::devices() const {
  std::vector<Device> result(gpus.size());
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    if (gpus[index] == nullptr) continue;
    // One batch is copied in and one out, while a third is computed.
    result[index] = {std::bind_front(&gpu::Gpu::allocate_pinned, gpus[index]), 3};
  }
  return result;
}

bool Placement::has_gpu() const { return std::ranges::count(gpus, nullptr) < std::ssize(gpus); }

}  // namespace elf
