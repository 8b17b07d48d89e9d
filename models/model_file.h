#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "elf_core/registry.h"

namespace elf {

using Weights = std::map<std::string, Tensor>;

// The user's choices for the compiler. A name is that of an operation, an operator or a module, or
// the first dotted parts of one.
struct CompileSettings {
  std::vector<std::string> no_fuse{};
  std::vector<std::string> force_fuse{};  // These beat no_fuse and the rules on a segment's size.
  int minimum_segment_size = 1;
  std::vector<std::int64_t> batch_sizes{};  // By default, every size up to what stays in cache.

  void validate() const;
};

// A safetensors file whose metadata holds the graph. docs/formats.md describes it.
struct ModelFile {
  static constexpr int kVersion = 1;

  static ModelFile read(const std::filesystem::path& path);
  // Atomic. Replaces an earlier model, but throws if `path` holds anything else.
  void write(const std::filesystem::path& path) const;

  void set_game(const GameType& type);

  std::string graph;      // JSON.
  std::string game;       // A GameType's name, or empty for a model of no game in particular.
  std::string game_spec;  // JSON, for readers that do not have the game.
  Weights weights;
  CompileSettings settings{};
};

}  // namespace elf
