#include "models/model_file.h"

#include "models/safetensors.h"

namespace elf {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormat = "elf-model";

SafetensorsReader open_model(const fs::path& path) {
  SafetensorsReader reader(path);
  require(reader.metadata().value("format", "") == kFormat,
          "it is a safetensors file, but not a model saved by elf");
  return reader;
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
    open_model(path);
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
    SafetensorsReader reader = open_model(path);
    const Json& metadata = reader.metadata();
    const auto version = metadata.at("version").get<std::string>();
    require(version == std::to_string(kVersion),
            "its format version is {}, and this release of elf reads version {}", version,
            kVersion);
    return {metadata.at("graph").get<std::string>(), metadata.value("game", ""),
            metadata.value("game_spec", ""), reader.read_tensors(),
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
  write_safetensors(path, weights,
                    {{"format", kFormat},
                     {"version", std::to_string(kVersion)},
                     {"graph", graph},
                     {"settings", settings_text(settings)},
                     {"game", game},
                     {"game_spec", game_spec}},
                    SafetensorsReader::kMaxHeaderBytes);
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
