#include "elf_core/game_spec.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "elf_core/error.h"
#include "elf_core/game.h"

namespace elf {
namespace {

constexpr std::int64_t kMaxElements = 1 << 24;  // Of one tensor of a row, and of a legal mask.

bool is_permutation(std::vector<int> images, std::int64_t size) {
  std::vector<int> identity(size);
  std::iota(identity.begin(), identity.end(), 0);
  std::ranges::sort(images);
  return images == identity;
}

void check_tensors(const GameSpec& spec) {
  std::set<std::string> names;
  for (const auto* tensors : {&spec.observations, &spec.targets}) {
    for (const auto& [name, dtype, shape, low, high] : *tensors) {
      require(
          !name.empty() && !name.starts_with('_') && std::ranges::count(kReservedNames, name) == 0,
          "an observation or a target cannot be named '{}'", name);
      require(names.insert(name).second, "two observations or targets are named '{}'", name);
      require_range(fmt::format("the size of '{}'", name), element_count(shape), 1, kMaxElements);
      require(low <= high, "the bounds of '{}' are {} to {}", name, low, high);
    }
  }
}

void check_actions(const GameSpec& spec) {
  std::set<std::string> names;
  std::int64_t size = 0;
  for (const auto& [name, choices, count, low, high, labels] : spec.actions) {
    require(names.insert(name).second, "two action parts are named '{}'", name);
    require(choices >= 0 && count > 0 && low <= high,
            "action part '{}' has negative choices, no count, or bounds the wrong way round", name);
    require(labels.empty() || std::ssize(labels) == choices,
            "action part '{}' has {} label(s) for {} choices", name, labels.size(), choices);
    size += std::int64_t{std::max(choices, 1)} * count;
    require_range("the size of the actions", size, 1, kMaxElements);
  }
}

}  // namespace

void check_spec(const GameSpec& spec) {
  require_range("the number of players", spec.players, 1, kMaxPlayers);
  require(spec.max_steps > 0, "its spec must give `max_steps`, the length of the longest episode");
  require(!spec.observations.empty() && !spec.actions.empty(),
          "its spec needs an observation and an action");
  check_tensors(spec);
  check_actions(spec);
  for (const Symmetry& symmetry : spec.symmetries) {
    require(is_permutation(symmetry.cells, std::min(element_count(spec.board), kMaxElements)) &&
                is_permutation(symmetry.moves, spec.mask_size()),
            "a symmetry is not a permutation of the cells of `board` and of the moves");
  }
}

std::vector<Symmetry> square_symmetries(int side, int other_moves) {
  std::vector<Symmetry> symmetries;
  for (int flips = 1; flips < 8; ++flips) {
    Symmetry& symmetry = symmetries.emplace_back();
    for (int cell = 0; cell < side * side; ++cell) {
      const int row = (flips & 1) != 0 ? side - 1 - cell / side : cell / side;
      const int column = (flips & 2) != 0 ? side - 1 - cell % side : cell % side;
      symmetry.cells.push_back((flips & 4) != 0 ? column * side + row : row * side + column);
    }
    symmetry.moves = symmetry.cells;
    for (int move = 0; move < other_moves; ++move) symmetry.moves.push_back(side * side + move);
  }
  return symmetries;
}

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

bool GameSpec::moves_are_cells() const {
  return !symmetries.empty() && std::ranges::all_of(symmetries, [](const Symmetry& symmetry) {
    return std::ranges::mismatch(symmetry.cells, symmetry.moves).in1 == symmetry.cells.end();
  });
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
