#pragma once

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "elf_core/random.h"
#include "selfplay/json.h"

// Changed bytes rarely get past a model's JSON to the compiler, so this changes its values.
namespace elf {

inline void collect_nodes(Json& json, std::vector<Json*>& nodes) {
  if (!json.is_structured()) return;
  for (Json& child : json) {
    nodes.push_back(&child);
    collect_nodes(child, nodes);
  }
}

inline void mutate_json(Json& json, Rng& rng) {
  constexpr std::array<std::int64_t, 14> kNumbers = {
      0, 1, 2, 3, 8, 16, -1, -2, -5, 255, 4096, 1LL << 31, INT64_MAX, INT64_MIN};
  std::vector<Json*> nodes;
  collect_nodes(json, nodes);
  if (nodes.empty()) return;
  const auto any = [&]() -> Json& { return *nodes[rng.below(nodes.size())]; };
  Json* node = &any();
  // Sizes and arguments are the likeliest to mislead a kernel.
  for (int tries = rng.below(8); tries > 0 && !node->is_number(); --tries) node = &any();
  if (node->is_number_integer() && rng.below(4) > 0) {
    const std::int64_t near = node->get<std::int64_t>() % (1 << 30) + rng.below(3) - 1;
    *node = rng.below(2) == 0 ? near : kNumbers.at(rng.below(kNumbers.size()));
  } else if (node->is_structured() && !node->empty() && rng.below(2) == 0) {
    node->erase(std::next(node->begin(), rng.below(node->size())));
  } else {
    const Json* other = &any();
    for (int tries = 0; tries < 8 && other->type() != node->type(); ++tries) other = &any();
    *node = Json(*other);
  }
}

// Empty unless `file` has a model's header.
inline std::string mutated_model(std::string_view file, unsigned seed) {
  std::uint64_t size = 0;
  if (file.size() < sizeof(size)) return {};
  std::memcpy(&size, file.data(), sizeof(size));
  file.remove_prefix(sizeof(size));
  if (size > file.size()) return {};
  try {
    Rng rng(seed);
    Json header = parse_json(file.substr(0, size));
    if (const int part = rng.below(16); part == 0) {
      mutate_json(header, rng);
    } else {
      Json& text = header.at("__metadata__").at(part == 1 ? "settings" : "graph");
      Json inner = parse_json(text.get<std::string>());
      mutate_json(inner, rng);
      text = inner.dump();
    }
    const std::string text = header.dump();
    const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{text.size()});
    return std::string(length.begin(), length.end()) + text + std::string(file.substr(size));
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace elf
