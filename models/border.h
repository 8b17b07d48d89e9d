#pragma once

#include "models/step.h"
#include "models/value.h"

// The change between a caller's memory and a plan's buffers.
namespace elf {

// Reads rows of any dtype. A value with no batch is repeated for each row.
void read_rows(const Value& value, const Rows& from, std::int64_t rows,
               const Routine::Transfer& transfer, float* to);

void write_rows(const float* from, const Form& form, std::int64_t rows, const Value& value,
                const Rows& to);

}  // namespace elf
