#include "models/border.h"

#include <algorithm>

#include "kernels/cpu/elementwise.h"
#include "kernels/floats.h"

namespace elf {
namespace {

using std::int64_t;

// Calls body(theirs, ours, count) on the stretches that are contiguous both in the caller's memory
// and in whole rows that follow each other.
template <class Body>
void for_each_stretch(const Value& value, int64_t capacity, int64_t rows, const Body& body) {
  const int64_t size = value.row_size();
  const bool batched = value.batch_axis() >= 0;
  const int64_t pieces = value.pieces();
  if (batched && pieces == 1) return body(0, 0, rows * size);
  const int64_t count = size / pieces;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t piece = 0; piece < pieces; ++piece) {
      body(batched ? (piece * capacity + row) * count : 0, row * size + piece * count, count);
    }
  }
}

bool is_plain(const Value& value, const Rows& rows) {
  return rows.dtype == DType::kFloat32 && value.batch_axis() >= 0 && value.pieces() == 1;
}

void copy_cells(const float* from, int64_t from_stride, int64_t cells, int64_t channels, float* to,
                int64_t to_stride) {
  if (from_stride == to_stride) {
    std::copy_n(from, cells * channels, to);
  } else if (channels >= 8) {
    for (int64_t n = 0; n < cells; ++n)
      std::copy_n(from + n * from_stride, channels, to + n * to_stride);
  } else {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t n = 0; n < cells; ++n) to[n * to_stride + c] = from[n * from_stride + c];
    }
  }
}

}  // namespace

void read_rows(const Value& value, const Rows& from, int64_t rows,
               const Routine::Transfer& transfer, float* to) {
  Form form = transfer.form;
  const auto* floats = static_cast<const float*>(from.data);
  if (!is_plain(value, from) || transfer.factor != 1) {
    thread_local Floats memory;
    const bool direct = form.after == 1 && form.channels == form.padded() && !from.channels_last;
    float* converted = direct ? to : memory.reserve(rows * form.elements());
    visit_dtype(from.dtype, [&]<class T>(T) {
      for_each_stretch(
          value, from.capacity, rows, [&](int64_t theirs, int64_t ours, int64_t count) {
            const T* start = static_cast<const T*>(from.data) + theirs;
            std::transform(start, start + count, converted + ours, [factor = transfer.factor](T x) {
              return static_cast<float>(x) * factor;
            });
          });
    });
    if (direct) return;
    floats = converted;
  }
  if (from.channels_last) {
    const int64_t channels = value.shape[1];
    if (form.before == 1 && form.channels == channels) {
      form = {form.after, channels, 1};
    } else {
      thread_local Floats memory;
      cpu::transpose_each(floats, rows, form.elements() / channels, channels,
                          memory.reserve(rows * form.elements()));
      floats = memory.data();
    }
  }

  if (form.padded() != form.channels) std::fill_n(to, rows * form.size(), 0.0F);
  if (form.after == 1)
    return copy_cells(floats, form.channels, rows * form.before, form.channels, to, form.padded());
  for (int64_t n = 0; n < rows * form.before; ++n) {
    cpu::transpose(floats + n * form.channels * form.after, form.after, form.channels, form.after,
                   to + n * form.after * form.padded(), form.padded());
  }
}

void write_rows(const float* from, const Form& form, int64_t rows, const Value& value,
                const Rows& to) {
  thread_local Floats memory;
  const bool direct = is_plain(value, to);
  float* floats = direct ? static_cast<float*>(to.data) : memory.reserve(rows * form.elements());
  if (form.after == 1) {
    copy_cells(from, form.padded(), rows * form.before, form.channels, floats, form.channels);
  } else {
    for (int64_t n = 0; n < rows * form.before; ++n) {
      cpu::transpose(from + n * form.after * form.padded(), form.padded(), form.after,
                     form.channels, floats + n * form.channels * form.after, form.after);
    }
  }
  if (direct) return;
  visit_dtype(to.dtype, [&]<class T>(T) {
    for_each_stretch(value, to.capacity, rows, [&](int64_t theirs, int64_t ours, int64_t count) {
      std::copy_n(floats + ours, count, static_cast<T*>(to.data) + theirs);
    });
  });
}

}  // namespace elf
