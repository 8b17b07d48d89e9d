#pragma once

#include <string_view>

namespace elf {

// Whether an operator, named as "aten.relu", only computes tensors from its arguments. A model file
// may call no other: LibTorch also has operators that read files, draw random numbers or reach
// outside a tensor's elements.
bool is_pure_operator(std::string_view name);

}  // namespace elf
