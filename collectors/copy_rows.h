#pragma once

#include <cstring>
#include <span>

#include "elf_core/table.h"

namespace elf {

// Stands in for a list of consecutive rows.
struct RowsFrom {
  std::size_t first;
  std::size_t operator[](std::size_t index) const { return first + index; }
};

// Copies from[from_rows[i]] to to[to_rows[i]] for each i below `count`.
template <class FromRows, class ToRows>
void copy_rows(Row::Column from, FromRows from_rows, Row::Column to, ToRows to_rows,
               std::size_t count) {
  const auto copy = [=](auto bytes) {
    for (std::size_t i = 0; i < count; ++i) {
      std::memcpy(to.data + to_rows[i] * bytes, from.data + from_rows[i] * bytes, bytes);
    }
  };
  // A constant size makes each copy one instruction.
  switch (to.row_bytes) {
    case 0:
      return;
    case 1:
      return copy(std::integral_constant<std::size_t, 1>());
    case 4:
      return copy(std::integral_constant<std::size_t, 4>());
    case 8:
      return copy(std::integral_constant<std::size_t, 8>());
    case 16:
      return copy(std::integral_constant<std::size_t, 16>());
    default:
      return copy(to.row_bytes);
  }
}

inline void copy_rows(Row::Column from, RowsFrom from_rows, Row::Column to, RowsFrom to_rows,
                      std::size_t count) {
  std::memcpy(to.data + to_rows.first * to.row_bytes, from.data + from_rows.first * to.row_bytes,
              count * to.row_bytes);
}

// Calls `use` with a rising list of rows, in its quickest form.
template <class Use>
void with_rows(std::span<const int> rising, const Use& use) {
  if (!rising.empty() && rising.back() - rising.front() + 1 == std::ssize(rising)) {
    use(RowsFrom(rising.front()));
  } else {
    use(rising);
  }
}

}  // namespace elf
