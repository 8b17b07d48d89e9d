#include "models/packing.h"

#include <algorithm>

#include "kernels/cpu/elementwise.h"
#include "kernels/floats.h"

namespace elf {
namespace {

using std::int64_t;

float* scratch(int64_t count) {
  thread_local Floats floats;
  return floats.reserve(count);
}

void copy_cells(const float* from, int64_t from_stride, int64_t cells, int channels, float* to,
                int64_t to_stride) {
  for (int64_t cell = 0; cell < cells; ++cell) {
    std::copy_n(from + cell * from_stride, channels, to + cell * to_stride);
  }
}

void pack_floats(const float* from, bool channels_last, int64_t rows, const Form& form, float* to) {
  if (form.padded() != form.channels) std::fill_n(to, rows * form.size(), 0.0F);
  if (channels_last || form.cells == 1) {
    copy_cells(from, form.channels, rows * form.cells, form.channels, to, form.padded());
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    cpu::transpose(from + row * form.channels * form.cells, form.cells, form.channels, form.cells,
                   to + row * form.size(), form.padded());
  }
}

}  // namespace

void pack_rows(const Tensor& from, int64_t first_row, int64_t rows, const Form& form, float* to) {
  const int64_t length = form.channels * form.cells;
  if (from.dtype == DType::kFloat32) {
    pack_floats(from.data<float>() + first_row * length, from.channels_last, rows, form, to);
    return;
  }
  float* converted = scratch(rows * length);
  visit_dtype(from.dtype, [&]<class T>(T) {
    std::copy_n(from.data<T>() + first_row * length, rows * length, converted);
  });
  pack_floats(converted, from.channels_last, rows, form, to);
}

void unpack_rows(const float* from, int64_t rows, const Form& form, float* to) {
  if (form.cells == 1) {
    copy_cells(from, form.padded(), rows, form.channels, to, form.channels);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    cpu::transpose(from + row * form.size(), form.padded(), form.cells, form.channels,
                   to + row * form.channels * form.cells, form.cells);
  }
}

void reshape_rows(const float* from, int64_t rows, const Form& old_form, const Form& new_form,
                  float* to) {
  float* plain = scratch(rows * old_form.channels * old_form.cells);
  unpack_rows(from, rows, old_form, plain);
  pack_floats(plain, false, rows, new_form, to);
}

}  // namespace elf
