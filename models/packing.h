#pragma once

#include "models/step.h"

// The change between a caller's memory layout and a plan's Form.
namespace elf {

// Reads rows of any dtype, in either order of channels.
void pack_rows(const Tensor& from, std::int64_t first_row, std::int64_t rows, const Form& form,
               float* to);

// Writes row-major rows.
void unpack_rows(const float* from, std::int64_t rows, const Form& form, float* to);

// Keeps each row's row-major order of elements.
void reshape_rows(const float* from, std::int64_t rows, const Form& old_form, const Form& new_form,
                  float* to);

}  // namespace elf
