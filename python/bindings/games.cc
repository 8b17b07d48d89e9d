#include "collectors/action_distribution.h"
#include "elf_core/notation.h"
#include "elf_core/seating.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

GameType game_named(const std::string& description) {
  const py::object found = py::module_::import("elf.plugins").attr("python_game")(description);
  return found.is_none() ? GameType(description) : found.cast<GameType>();
}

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
      .def(py::init([](std::string name, std::string_view dtype, Shape shape, double low,
                       double high) {
             return TensorSpec{std::move(name), parse_dtype(dtype), std::move(shape), low, high};
           }),
           py::arg("name"), py::arg("dtype"), py::arg("shape"), py::arg("low") = TensorSpec{}.low,
           py::arg("high") = TensorSpec{}.high)
      .def_readonly("name", &TensorSpec::name)
      .def_readonly("low", &TensorSpec::low)
      .def_readonly("high", &TensorSpec::high)
      .def_property_readonly("dtype", [](const TensorSpec& spec) { return dtype_name(spec.dtype); })
      .def_property_readonly(
          "shape", [](const TensorSpec& spec) { return py::tuple(py::cast(spec.shape)); });

  py::class_<ActionSpec>(module, "ActionSpec", "`count` choices or, if `choices` is 0, numbers.")
      .def(py::init<std::string, int, int, float, float>())
      .def_readonly("name", &ActionSpec::name)
      .def_readonly("choices", &ActionSpec::choices)
      .def_readonly("count", &ActionSpec::count)
      .def_readonly("low", &ActionSpec::low)
      .def_readonly("high", &ActionSpec::high);

  const auto fact = [](auto member) {
    return [member](const GameType& type) { return std::invoke(member, type.spec()); };
  };
  py::class_<GameType>(module, "Game", "A game with its options settled.")
      .def(py::init(&game_named), py::arg("description"))
      .def(py::init<const GameType&>(), py::arg("description"))
      .def("__deepcopy__", [](const GameType& type, const py::dict&) { return type; })
      .def("__repr__", [](const GameType& type) { return "Game('" + type.name() + "')"; })
      .def_property_readonly("name", &GameType::name)
      .def_property_readonly("searchable", &GameType::searchable)
      .def_property_readonly("players", fact(&GameSpec::players))
      .def_property_readonly("max_steps", fact(&GameSpec::max_steps))
      .def_property_readonly("moves", fact(&GameSpec::mask_size))
      .def_property_readonly("masked", fact(&GameSpec::masked))
      .def_property_readonly("observations", fact(&GameSpec::observations))
      .def_property_readonly(
          "board", [](const GameType& type) { return py::tuple(py::cast(type.spec().board)); })
      .def_property_readonly("targets", fact(&GameSpec::targets))
      .def_property_readonly("moves_are_cells", fact(&GameSpec::moves_are_cells))
      .def_property_readonly("actions", fact(&GameSpec::actions))
      .def_property_readonly("scripts", fact(&GameSpec::scripts))
      .def_property_readonly(
          "policy_size",
          [](const GameType& type) { return ActionDistribution(type.spec()).size(); })
      .def(
          "against",
          [](const GameType& type, const std::string& script, const std::string& opening_script,
             double opening, double decay) {
            return against_script(type, script, {opening_script, opening, decay});
          },
          py::arg("script"), py::kw_only(), py::arg("opening_script") = "random",
          py::arg("opening") = 0, py::arg("opening_decay") = 1,
          "The game for one player in a random seat, with a script in the others.")
      .def("for_training", &GameType::for_training, "The variant that training plays.")
      .def("shuffled", with_shuffled_seats, "The game with the seats drawn anew each episode.")
      .def("observe", observe, py::arg("positions"),
           "What the player to move sees in each position, as a batch.");
}

}  // namespace elf::python
