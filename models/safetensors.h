#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "elf_core/tensor.h"
#include "selfplay/json.h"

// The container of model files and checkpoints: a JSON header, and then the tensors' bytes.
namespace elf {

using NamedTensors = std::map<std::string, Tensor>;

// Reads the header when it is made, and the tensors when asked. Throws Error, or Json's exceptions.
class SafetensorsReader {
 public:
  static constexpr std::uint64_t kMaxHeaderBytes = 16 << 20;

  explicit SafetensorsReader(const std::filesystem::path& path);

  const Json& metadata() const { return metadata_; }
  NamedTensors read_tensors();

 private:
  void expect(std::uint64_t bytes) const;
  void read(void* to, std::uint64_t bytes);

  std::ifstream stream_;
  std::uint64_t left_ = 0;
  Json metadata_;
  Json entries_;
};

// Atomic, and makes no copy of the tensors. A header above `most_header_bytes` is refused.
void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       const std::map<std::string, std::string>& metadata,
                       std::uint64_t most_header_bytes);

}  // namespace elf
