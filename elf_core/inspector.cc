#include "elf_core/inspector.h"

#include <cmath>
#include <cstring>

#include "elf_core/error.h"

namespace elf {
namespace {

constexpr std::byte kRubbish{0x55};

std::string position_in(const Shape& shape, std::int64_t index) {
  Shape position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = index % shape[axis];
  }
  return shape_text(position);
}

void check_legal_moves(const TurnGame& game, int choices) {
  std::vector<bool> listed(choices);
  for (const int move : game.legal_moves()) {
    require(move >= 0 && move < choices,
            "the legal mask is wrong: `add_legal_moves` lists {}, and the moves are 0 to {}", move,
            choices - 1);
    require(!listed[move], "the legal mask is wrong: `add_legal_moves` lists {} twice", move);
    listed[move] = true;
  }
}

}  // namespace

std::string bytes_of(const Table& table) {
  std::string bytes;
  for (const Tensor& tensor : table.tensors()) bytes.append(tensor.data<char>(), tensor.bytes());
  return bytes;
}

void Inspector::enter(const char* call) const {
  trail_.call = call;
  ++trail_.calls;
}

// Writes over zeros and then over rubbish: what is left unwritten differs. The rows on either side
// show a write beyond the end.
Table Inspector::written_row(const char* call, const std::vector<TensorSpec>& specs,
                             const std::function<void(Row)>& write) const {
  enter(call);
  const Table rows(specs, 5);
  for (std::size_t key = 0; key < specs.size(); ++key) {
    std::fill_n(rows.data<std::byte>(key, 2), 3 * rows.column(key).row_bytes, kRubbish);
  }
  write(rows.row(1));
  write(rows.row(3));
  for (std::size_t key = 0; key < specs.size(); ++key) {
    const TensorSpec& spec = specs[key];
    for (const int row : {2, 4}) {
      const auto beyond = rows.row(row).get<std::byte>(key);
      require(std::ranges::count(beyond, kRubbish) == std::ssize(beyond),
              "`{}` writes outside '{}'; its shape and dtype must be those of the spec", call,
              spec.name);
    }
    const std::int64_t size = element_count(spec.shape);
    const double high = spec.dtype == DType::kBool ? 1 : spec.high;
    visit_dtype(spec.dtype, [&]<class T>(T) {
      for (std::int64_t index = 0; index < size; ++index) {
        const auto value = static_cast<double>(rows.data<T>(key, 1)[index]);
        if (std::isfinite(value) && value != static_cast<double>(rows.data<T>(key, 3)[index])) {
          fail(
              "`{}` leaves element {} of '{}' unwritten, or writes another value each time; the "
              "row holds stale data, so every element must be set",
              call, position_in(spec.shape, index), spec.name);
        }
        if (!std::isfinite(value) || value < spec.low || value > high) {
          fail("`{}` writes {} to element {} of '{}', outside its bounds of {} to {}", call, value,
               position_in(spec.shape, index), spec.name, spec.low, high);
        }
      }
    });
  }
  Table result(specs, 1);
  result.set_row(0, rows.row(1));
  return result;
}

Table Inspector::observation(const Game& game, int player) const {
  return written_row("observe", spec_.observations, [&](Row row) { game.observe(player, row); });
}

std::vector<std::uint8_t> Inspector::mask(const Game& game, int player) const {
  if (const auto* turns = dynamic_cast<const TurnGame*>(&game)) {
    enter("add_legal_moves");
    check_legal_moves(*turns, space_.mask_size());
  }
  const Table table =
      written_row("write_mask", {{"the legal mask", DType::kBool, {space_.mask_size()}, 0, 1}},
                  [&](Row row) { game.write_mask(player, row.get<std::uint8_t>()); });
  const auto mask = table.row(0).get<std::uint8_t>();
  for (const auto& [part, offset, size] : space_.choices()) {
    require(std::ranges::count(mask.subspan(offset, size), 1) > 0,
            "the legal mask is wrong: the game is running, but player {} has no legal '{}'; end "
            "the game, or allow a pass",
            player, part);
  }
  return {mask.begin(), mask.end()};
}

void Inspector::check_targets(const Game& game) const {
  for (int player = 0; player < spec_.players; ++player) {
    written_row("write_targets", spec_.targets, [&](Row row) { game.write_targets(player, row); });
  }
}

void Inspector::check_pictures(const Game& game) const {
  enter("picture");
  const int moves = spec_.has_single_choice() ? space_.mask_size() : 0;
  for (int viewer = kAllSeeing; viewer < spec_.players; ++viewer) {
    const Picture picture = game.picture(viewer);
    require(picture.figures.empty() || (picture.frame.width > 0 && picture.frame.height > 0),
            "the picture has figures, but no frame");
    require(picture.seconds > 0, "the picture lasts {} seconds", picture.seconds);
    require(picture.sides.empty() || std::ssize(picture.sides) == spec_.players,
            "the picture has {} side(s) for {} player(s)", picture.sides.size(), spec_.players);
    for (const Picture::Figure& figure : picture.figures) {
      const auto [x, y, width, height] = figure.area;
      require(std::isfinite(x + y + width + height + figure.radius + figure.thickness),
              "a figure of the picture has a number that is not finite");
    }
    for (const Picture::Spot& spot : picture.spots) {
      require(spot.move >= 0 && spot.move < moves,
              "the picture has a spot for move {}, which the game does not have", spot.move);
    }
  }
}

std::string Inspector::appearance(const Game& game) const {
  enter("status");
  const bool running = game.status() == Status::kRunning;
  const PlayerSet acting = running ? game.acting() : 0;
  require(!running || (acting != 0 && std::uint64_t{acting} >> spec_.players == 0),
          "the acting players are {:#b}, which is none or not among the game's {}", acting,
          spec_.players);
  std::string bytes = fmt::format("{} {}", static_cast<int>(game.status()), acting);
  for (int player = 0; player < spec_.players; ++player) {
    bytes += bytes_of(observation(game, player));
    if (!contains(acting, player)) continue;
    const std::vector<std::uint8_t> legal = mask(game, player);
    bytes.append(legal.begin(), legal.end());
  }
  return bytes;
}

void Inspector::draw(const Game& game, Rng& rng, JointAction& joint) const {
  for (int player = 0; player < spec_.players; ++player) {
    if (!contains(game.acting(), player)) continue;
    const std::vector<std::uint8_t> legal = mask(game, player);
    const Decision decision = joint.of(player);
    for (int script = 0; script < std::ssize(spec_.scripts); ++script) {
      enter("run_script");
      std::ranges::fill(decision.choices, -1);
      Rng own;
      game.run_script(script, player, own, decision);
      const auto fault =
          space_.find_fault(joint.all()[player], legal.data(), spec_.private_scripts);
      if (fault) fail("script '{}' breaks the rules: {}", spec_.scripts[script], fault->text);
    }
    space_.draw(legal.data(), rng, decision);
  }
}

std::vector<float> Inspector::step(Game& game, const JointAction& joint) const {
  enter(dynamic_cast<TurnGame*>(&game) != nullptr ? "play" : "step");
  std::vector<float> rewards(spec_.players);
  try {
    game.step(joint.all(), rewards);
  } catch (const std::exception& error) {
    fail("`{}` throws \"{}\" on the last move, which the legal mask allowed", trail_.call,
         error.what());
  }
  for (const float reward : rewards) require(std::isfinite(reward), "a reward is {}", reward);
  return rewards;
}

}  // namespace elf
