#include "models/model_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>

#include "elf_core/file.h"
#include "selfplay/json.h"

namespace elf {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr const char* kFormat = "elf-model";
constexpr const char* kMetadata = "__metadata__";
constexpr std::uint64_t kMaxHeaderBytes = 16 << 20;
constexpr std::array<std::string_view, 6> kDTypeCodes = {"BOOL", "U8", "I32", "I64", "F32", "F64"};

// Reads a file front to back.
class Reader {
 public:
  explicit Reader(const fs::path& path) {
    std::error_code error;
    left_ = fs::file_size(path, error);
    require(!error, "{}", error.message());
    stream_.open(path, std::ios::binary);  // Only now, since opening a pipe would wait.
    require(stream_.is_open(), "it cannot be opened");
  }

  // Called before allocating, so that a file cannot ask for more memory than its size.
  void expect(std::uint64_t bytes) const {
    require(bytes <= left_, "the file is cut off: at least {} bytes are missing", bytes - left_);
  }

  void read(void* to, std::uint64_t bytes) {
    expect(bytes);
    require(stream_.read(static_cast<char*>(to), static_cast<std::streamsize>(bytes)).good(),
            "reading failed");
    left_ -= bytes;
  }

  Json read_header() {
    std::uint64_t size = 0;
    read(&size, sizeof(size));
    if (size > kMaxHeaderBytes) {
      require(size <= left_, "it is not a safetensors file");
      fail("its header is larger than {} bytes", kMaxHeaderBytes);
    }
    std::string text(size, ' ');
    read(text.data(), size);
    Json header = parse_json(text);
    require(header.contains(kMetadata) && header[kMetadata].value("format", "") == kFormat,
            "it is a safetensors file, but not a model saved by elf");
    return header;
  }

 private:
  std::ifstream stream_;
  std::uint64_t left_ = 0;
};

Weights read_weights(const Json& entries, Reader& reader) {
  using Offsets = std::pair<std::uint64_t, std::uint64_t>;
  std::multimap<Offsets, std::string> order;
  for (const auto& [name, entry] : entries.items()) {
    if (name != kMetadata) order.emplace(entry.at("data_offsets").get<Offsets>(), name);
  }
  Weights weights;
  std::uint64_t position = 0;
  for (const auto& [offsets, name] : order) {
    const Json& entry = entries.at(name);
    const auto code = entry.at("dtype").get<std::string>();
    const auto* known = std::ranges::find(kDTypeCodes, code);
    require(known != kDTypeCodes.end(), "tensor '{}' has the unsupported dtype {}", name, code);
    Tensor& tensor = weights[name] = {static_cast<DType>(known - kDTypeCodes.begin()),
                                      entry.at("shape").get<Shape>(), nullptr};
    require(offsets == Offsets(position, position + tensor.bytes()),
            "the offsets of tensor '{}' do not fit its shape or its neighbour", name);
    reader.expect(tensor.bytes());
    tensor.memory = allocate_aligned(tensor.bytes());
    reader.read(tensor.memory.get(), tensor.bytes());
    const std::span bytes(tensor.data<std::uint8_t>(), tensor.bytes());
    require(tensor.dtype != DType::kBool ||
                std::ranges::all_of(bytes, [](auto byte) { return byte <= 1; }),
            "tensor '{}' holds a bool that is neither 0 nor 1", name);
    position = offsets.second;
  }
  return weights;
}

CompileSettings parse_settings(const std::string& text) {
  const Json json = parse_json(text);
  CompileSettings settings;
  json.at("no_fuse").get_to(settings.no_fuse);
  json.at("force_fuse").get_to(settings.force_fuse);
  json.at("minimum_segment_size").get_to(settings.minimum_segment_size);
  json.at("batch_sizes").get_to(settings.batch_sizes);
  return settings;
}

std::string settings_text(const CompileSettings& settings) {
  return Json{{"no_fuse", settings.no_fuse},
              {"force_fuse", settings.force_fuse},
              {"minimum_segment_size", settings.minimum_segment_size},
              {"batch_sizes", settings.batch_sizes}}
      .dump();
}

bool may_replace(const fs::path& path) {
  if (!fs::exists(path) || (fs::is_regular_file(path) && fs::is_empty(path))) return true;
  try {
    Reader(path).read_header();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void CompileSettings::validate() const {
  constexpr std::int64_t kMostNames = 1024;
  require_range("the number of names in no_fuse and force_fuse",
                std::ssize(no_fuse) + std::ssize(force_fuse), 0, kMostNames);
  require_range("the minimum segment size", minimum_segment_size, 1, 1 << 20);
  require_range("the number of batch sizes", std::ssize(batch_sizes), 0, 64);
  for (const std::int64_t size : batch_sizes) require_range("a batch size", size, 1, 4096);
}

ModelFile ModelFile::read(const fs::path& path) {
  try {
    Reader reader(path);
    const Json header = reader.read_header();
    const Json& metadata = header.at(kMetadata);
    const auto version = metadata.at("version").get<std::string>();
    require(version == std::to_string(kVersion),
            "its format version is {}, and this release of elf reads version {}", version,
            kVersion);
    return {metadata.at("graph").get<std::string>(), metadata.value("game", ""),
            metadata.value("game_spec", ""), read_weights(header, reader),
            parse_settings(metadata.at("settings").get<std::string>())};
  } catch (const Error& error) {
    fail("cannot load model {}: {}", path.string(), error.what());
  } catch (const Json::exception& error) {
    fail("cannot load model {}: its header is damaged: {:.200}", path.string(), error.what());
  }
}

void ModelFile::write(const fs::path& path) const {
  require(may_replace(path), "{} holds something other than a model; choose another path",
          path.string());
  Json header = {{kMetadata,
                  {{"format", kFormat},
                   {"version", std::to_string(kVersion)},
                   {"graph", graph},
                   {"settings", settings_text(settings)},
                   {"game", game},
                   {"game_spec", game_spec}}}};
  std::string data;
  // Wider elements go first, so that every tensor is aligned for readers that map the file.
  for (const std::size_t width : {8, 4, 1}) {
    for (const auto& [name, tensor] : weights) {
      if (dtype_size(tensor.dtype) != width) continue;
      header[name] = {{"dtype", kDTypeCodes.at(static_cast<int>(tensor.dtype))},
                      {"shape", tensor.shape},
                      {"data_offsets", {data.size(), data.size() + tensor.bytes()}}};
      data.append(tensor.data<char>(), tensor.bytes());
    }
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  require(text.size() <= kMaxHeaderBytes, "the model's graph is larger than {} bytes",
          kMaxHeaderBytes);
  const auto size = std::bit_cast<std::array<char, 8>>(std::uint64_t{text.size()});
  replace_file(path, std::string(size.data(), size.size()) + text + data);
}

void ModelFile::set_game(const GameType& type) {
  Json observations = Json::array();
  for (const TensorSpec& spec : type.spec().observations) {
    observations.push_back(
        {{"name", spec.name}, {"dtype", dtype_name(spec.dtype)}, {"shape", spec.shape}});
  }
  Json actions = Json::array();
  for (const ActionSpec& part : type.spec().actions) {
    actions.push_back({{"name", part.name}, {"choices", part.choices}, {"count", part.count}});
  }
  game = type.name();
  game_spec =
      Json{{"players", type.spec().players}, {"observations", observations}, {"actions", actions}}
          .dump();
}

}  // namespace elf
