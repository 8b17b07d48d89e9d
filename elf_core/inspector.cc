#include "elf_core/inspector.h"

#include <cmath>
#include <cstring>

#include "elf_core/error.h"

namespace elf {
namespace {

constexpr std::byte kRubbish{0x55};
constexpr int kScratchRows = 5;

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

// Of `clean`, written over zeros, and `stale`, written over rubbish.
template <class T>
void check_elements(const char* call, const TensorSpec& spec, std::span<const T> clean,
                    std::span<const T> stale) {
  const double low = spec.low;
  const double high = spec.dtype == DType::kBool ? 1 : spec.high;
  const T* other = stale.data();
  for (const T *at = clean.data(), *end = at + clean.size(); at != end; ++at, ++other) {
    const auto value = static_cast<double>(*at);
    const bool finite = std::is_integral_v<T> || std::isfinite(value);
    if (finite && *at != *other) {
      fail(
          "`{}` leaves element {} of '{}' unwritten, or writes another value each time; the "
          "row holds stale data, so every element must be set",
          call, position_in(spec.shape, at - clean.data()), spec.name);
    }
    if (!finite || value < low || value > high) {
      fail("`{}` writes {} to element {} of '{}', outside its bounds of {} to {}", call, value,
           position_in(spec.shape, at - clean.data()), spec.name, spec.low, high);
    }
  }
}

bool is_rubbish(std::span<const std::byte> bytes) {
  return bytes.empty() || (bytes[0] == kRubbish &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace

Inspector::Inspector(const GameSpec& spec, Trail& trail)
    : spec_(spec),
      space_(spec),
      trail_(trail),
      observations_(spec.observations, kScratchRows),
      masks_({{"the legal mask", DType::kBool, {spec.mask_size()}, 0, 1}}, kScratchRows),
      targets_(spec.targets, kScratchRows) {}

void Inspector::enter(const char* call) const {
  trail_.call = call;
  ++trail_.calls;
}

// Writes over zeros and then over rubbish: what is left unwritten differs. The rows on either side
// show a write beyond the end.
Row Inspector::written_row(const char* call, const Table& rows,
                           const std::function<void(Row)>& write) const {
  enter(call);
  for (std::size_t key = 0; key < rows.specs().size(); ++key) {
    const std::size_t bytes = rows.column(key).row_bytes;
    std::memset(rows.data<std::byte>(key, 1), 0, bytes);
    std::memset(rows.data<std::byte>(key, 2), static_cast<int>(kRubbish), 3 * bytes);
  }
  write(rows.row(1));
  write(rows.row(3));
  for (std::size_t key = 0; key < rows.specs().size(); ++key) {
    const TensorSpec& spec = rows.specs()[key];
    require(
        is_rubbish(rows.row(2).get<std::byte>(key)) && is_rubbish(rows.row(4).get<std::byte>(key)),
        "`{}` writes outside '{}'; its shape and dtype must be those of the spec", call, spec.name);
    visit_dtype(spec.dtype, [&]<class T>(T) {
      check_elements(call, spec, rows.row(1).get<const T>(key), rows.row(3).get<const T>(key));
    });
  }
  return rows.row(1);
}

Row Inspector::observation(const Game& game, int player) const {
  return written_row("observe", observations_, [&](Row row) { game.observe(player, row); });
}

std::string Inspector::bytes_of(Row observation) const {
  std::string bytes;
  for (std::size_t key = 0; key < spec_.observations.size(); ++key) {
    const auto part = observation.get<const char>(key);
    bytes.append(part.data(), part.size());
  }
  return bytes;
}

std::vector<std::uint8_t> Inspector::mask(const Game& game, int player) const {
  if (const auto* turns = dynamic_cast<const TurnGame*>(&game)) {
    enter("add_legal_moves");
    check_legal_moves(*turns, space_.mask_size());
  }
  const auto write = [&](Row row) { game.write_mask(player, row.get<std::uint8_t>()); };
  const auto mask = written_row("write_mask", masks_, write).get<std::uint8_t>();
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
    written_row("write_targets", targets_, [&](Row row) { game.write_targets(player, row); });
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
