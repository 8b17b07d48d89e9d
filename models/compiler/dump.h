#pragma once

#include <filesystem>

#include "models/compiler/partition.h"
#include "models/plan.h"

namespace elf {

// Keeps each stage of the compiler as text, if it has a folder.
class Dump {
 public:
  Dump() = default;
  // The folder must be new or empty.
  explicit Dump(std::filesystem::path folder);

  void graph(const std::string& name, const Graph& graph) const;
  void segments(const std::string& name, const Graph& graph,
                std::span<const Segment> segments) const;
  void steps(const std::string& name, std::span<const Step> steps,
             std::span<const Shape> shapes) const;
  void routine(const std::string& name, const Routine& routine,
               const MemoryPlan* memory = nullptr) const;

 private:
  void write(const std::string& name, const std::string& text) const;

  std::filesystem::path folder_;
};

}  // namespace elf
