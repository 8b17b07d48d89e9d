#include "elf_core/game_spec.h"

#include <algorithm>

namespace elf {

int GameSpec::mask_size() const {
  int size = 0;
  for (const ActionSpec& part : actions) size += part.choices * part.count;
  return size;
}

int GameSpec::choice_count() const {
  int count = 0;
  for (const ActionSpec& part : actions) count += part.choices > 0 ? part.count : 0;
  return count;
}

int GameSpec::real_count() const {
  int count = 0;
  for (const ActionSpec& part : actions) count += part.choices == 0 ? part.count : 0;
  return count;
}

void map_cells(const Symmetry& symmetry, const Shape& board, std::span<const TensorSpec> specs,
               Row from, Row to) {
  const std::size_t cells = symmetry.cells.size();
  for (std::size_t key = 0; key < specs.size(); ++key) {
    const Shape& shape = specs[key].shape;
    const bool on_board = !board.empty() && shape.size() >= board.size() &&
                          std::equal(board.rbegin(), board.rend(), shape.rbegin());
    visit_dtype(specs[key].dtype, [&]<class T>(T) {
      const auto source = from.get<const T>(key);
      const auto target = to.get<T>(key);
      if (!on_board) {
        std::ranges::copy(source, target.begin());
        return;
      }
      for (std::size_t plane = 0; plane < source.size(); plane += cells) {
        for (std::size_t cell = 0; cell < cells; ++cell) {
          target[plane + symmetry.cells[cell]] = source[plane + cell];
        }
      }
    });
  }
}

}  // namespace elf
