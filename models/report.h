#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace elf {

class Program;

// What the compiler made of a model.
struct Report {
  struct Operation {
    std::string name;
    std::string op;
    std::string module;
    std::string reason;  // Why it is left to LibTorch.
  };

  // A tensor on the border of a segment.
  struct Port {
    std::string name;
    std::string type;
    int batch_axis;  // -1 for none.
    bool shared;     // Whether it is the caller's memory, read or written in place.
  };

  struct Segment {
    bool compiled = false;
    std::vector<Operation> operations{};
    std::vector<Port> inputs{};
    std::vector<Port> outputs{};
    double run_seconds = 0;
    // If it is compiled:
    std::int64_t steps = 0;
    std::vector<std::int64_t> batch_sizes{};
    std::int64_t weight_bytes = 0;
    std::int64_t scratch_bytes = 0;  // For each thread.
    double compile_seconds = 0;
  };

  // With `rows`, it also times the segments on one thread of the first device.
  static Report of(const Program& program, std::int64_t rows);

  double compiled_share() const;
  std::string text() const;

  std::vector<Segment> segments;
  std::int64_t timed_rows = 0;
  double compile_seconds = 0;
  std::string check;  // How the self-check went.
};

}  // namespace elf
