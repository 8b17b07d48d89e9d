#include "elf_core/notation.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

py::dict observe(const GameType& type, const std::vector<std::string>& positions) {
  const Notation notation(type);
  const Table table(type.spec().observations, std::ssize(positions));
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    const auto game = type.create_turn_game();
    notation.play(positions[row], *game);
    game->observe(game->mover(), table.row(row));
  }
  return to_numpy(table);
}

}  // namespace

void bind_games(py::module_& module) {
  py::class_<TensorSpec>(module, "TensorSpec", "One named tensor of a row.")
      .def_readonly("name", &TensorSpec::name)
      .def_property_readonly("dtype", [](const TensorSpec& spec) { return dtype_name(spec.dtype); })
      .def_property_readonly(
          "shape", [](const TensorSpec& spec) { return py::tuple(py::cast(spec.shape)); });

  py::class_<GameType>(module, "Game", "A game with its options settled.")
      .def(py::init<std::string_view>(), py::arg("description"))
      .def_property_readonly("name", &GameType::name)
      .def_property_readonly("players", [](const GameType& type) { return type.spec().players; })
      .def_property_readonly("moves", [](const GameType& type) { return type.spec().mask_size(); })
      .def_property_readonly("observations",
                             [](const GameType& type) { return type.spec().observations; })
      .def("observe", observe, py::arg("positions"),
           "What the player to move sees in each position, as a batch.");
}

}  // namespace elf::python
