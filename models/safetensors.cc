#include "models/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>

#include "elf_core/file.h"

namespace elf {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr const char* kMetadata = "__metadata__";
constexpr std::array<std::string_view, 6> kDTypeCodes = {"BOOL", "U8", "I32", "I64", "F32", "F64"};

}  // namespace

SafetensorsReader::SafetensorsReader(const std::filesystem::path& path) {
  std::error_code error;
  left_ = std::filesystem::file_size(path, error);
  require(!error, "{}", error.message());
  stream_.open(path, std::ios::binary);  // Only now, since opening a pipe would wait.
  require(stream_.is_open(), "it cannot be opened");
  std::uint64_t size = 0;
  read(&size, sizeof(size));
  if (size > kMaxHeaderBytes) {
    require(size <= left_, "it is not a safetensors file");
    fail("its header is larger than {} bytes", kMaxHeaderBytes);
  }
  std::string text(size, ' ');
  read(text.data(), size);
  entries_ = parse_json(text);
  metadata_ = entries_.value(kMetadata, Json::object());
  entries_.erase(kMetadata);
}

// Called before allocating, so that a file cannot ask for more memory than its size.
void SafetensorsReader::expect(std::uint64_t bytes) const {
  require(bytes <= left_, "the file is cut off: at least {} bytes are missing", bytes - left_);
}

void SafetensorsReader::read(void* to, std::uint64_t bytes) {
  expect(bytes);
  require(stream_.read(static_cast<char*>(to), static_cast<std::streamsize>(bytes)).good(),
          "reading failed");
  left_ -= bytes;
}

NamedTensors SafetensorsReader::read_tensors() {
  using Offsets = std::pair<std::uint64_t, std::uint64_t>;
  std::multimap<Offsets, std::string> order;
  for (const auto& [name, entry] : entries_.items()) {
    order.emplace(entry.at("data_offsets").get<Offsets>(), name);
  }
  NamedTensors tensors;
  std::uint64_t position = 0;
  for (const auto& [offsets, name] : order) {
    const Json& entry = entries_.at(name);
    const auto code = entry.at("dtype").get<std::string>();
    const auto* known = std::ranges::find(kDTypeCodes, code);
    require(known != kDTypeCodes.end(), "tensor '{}' has the unsupported dtype {}", name, code);
    Tensor& tensor = tensors[name] = {static_cast<DType>(known - kDTypeCodes.begin()),
                                      entry.at("shape").get<Shape>(), nullptr};
    require(offsets == Offsets(position, position + tensor.bytes()),
            "the offsets of tensor '{}' do not fit its shape or its neighbour", name);
    expect(tensor.bytes());
    tensor.memory = allocate_aligned(tensor.bytes());
    read(tensor.memory.get(), tensor.bytes());
    const std::span bytes(tensor.data<std::uint8_t>(), tensor.bytes());
    require(tensor.dtype != DType::kBool ||
                std::ranges::all_of(bytes, [](auto byte) { return byte <= 1; }),
            "tensor '{}' holds a bool that is neither 0 nor 1", name);
    position = offsets.second;
  }
  return tensors;
}

void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       const std::map<std::string, std::string>& metadata,
                       std::uint64_t most_header_bytes) {
  Json header = {{kMetadata, metadata}};
  std::vector<std::string_view> pieces(2);  // First the header's size, and the header.
  std::size_t offset = 0;
  // Wider elements go first, so that every tensor is aligned for readers that map the file.
  for (const std::size_t width : {8, 4, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (dtype_size(tensor.dtype) != width) continue;
      header[name] = {{"dtype", kDTypeCodes.at(static_cast<int>(tensor.dtype))},
                      {"shape", tensor.shape},
                      {"data_offsets", {offset, offset + tensor.bytes()}}};
      offset += pieces.emplace_back(tensor.data<char>(), tensor.bytes()).size();
    }
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  require(text.size() <= most_header_bytes, "the header of {} would be larger than {} bytes",
          path.string(), most_header_bytes);
  const auto size = std::bit_cast<std::array<char, 8>>(std::uint64_t{text.size()});
  pieces[0] = {size.data(), size.size()};
  pieces[1] = text;
  replace_file(path, pieces);
}

}  // namespace elf
