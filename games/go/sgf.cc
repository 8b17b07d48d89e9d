#include "games/go/sgf.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>

#include "elf_core/error.h"
#include "elf_core/text.h"
#include "games/go/sgf_syntax.h"

namespace elf::go {
namespace {

constexpr std::string_view kNoGame = "no SGF game, which starts with \"(;\" in UTF-8 or Latin-1";

int size_from(std::string_view text) {
  const std::vector<std::string_view> sides = split(text, ":");
  int size = 0;
  require(!sides.empty() && sides.front() == sides.back() && parse_number(sides[0], size) &&
              size >= kMinSize && size <= kMaxSize,
          "the board must be square, of size {} to {}, not '{:.20}'", kMinSize, kMaxSize, text);
  return size;
}

// Some servers write hundredths, and some count in stones, which are two points each: 7.5 also
// comes as 750, 3.75 and 375.
float komi_from(std::string text) {
  std::ranges::replace(text, ',', '.');
  if (text.starts_with('+')) text.erase(0, 1);
  float komi = 0;
  const bool parsed = text.empty() || parse_number(text, komi);
  if (std::abs(komi) >= 100 && text.find('.') == std::string::npos) komi /= 100;
  if (std::abs(std::fmod(komi, 0.5F)) == 0.25F) komi *= 2;
  require(parsed && std::abs(komi) <= kMaxKomi, "'{:.20}' is no komi", text);
  return komi;
}

Point point_from(std::string_view text, int size) {
  const std::string name = lower_case(text);
  const auto fits = [size](char c) { return c >= 'a' && c < 'a' + size; };
  require(name.size() == 2 && std::ranges::all_of(name, fits),
          "'{:.20}' is no point of a board of size {}", text, size);
  return point_at(size - 1 - (name[1] - 'a'), name[0] - 'a');
}

std::string text_of(Point point, int size) {
  if (point == kPass) return {};
  return {static_cast<char>('a' + column_of(point)),
          static_cast<char>('a' + size - 1 - row_of(point))};
}

// Each value is a point, or two corners of a rectangle.
void add_stones(const Property& property, Color color, int size, std::vector<Move>& stones) {
  for (const std::string_view value : property.values) {
    if (value.empty()) continue;
    const Point first = point_from(value.substr(0, value.find(':')), size);
    const Point last = point_from(value.substr(value.find(':') + 1), size);
    const auto [bottom, top] = std::minmax({row_of(first), row_of(last)});
    const auto [left, right] = std::minmax({column_of(first), column_of(last)});
    for (int row = bottom; row <= top; ++row) {
      for (int column = left; column <= right; ++column) {
        stones.push_back({color, point_at(row, column)});
      }
    }
    require(stones.size() <= std::size_t{3} * kPoints,
            "it sets up the same points again and again");
  }
}

void read_fact(const Property& property, Record& record) {
  const auto& [name, values, offset] = property;
  const std::string& value = values[0];
  if (name == "GM") require(value == "1", "this is not a game of Go, which is GM[1]");
  if (name == "SZ") record.size = size_from(value);
  if (name == "KM") record.komi = komi_from(value);
  if (name == "HA" && !parse_number(value, record.handicap)) record.handicap = 0;
  if (name == "PB") record.black = value;
  if (name == "PW") record.white = value;
  if (name == "RE") record.result = value;
  if (name == "CA") record.charset = value;
}

void read_step(const Property& property, int size, Record::Step& step) {
  const std::string& name = property.name;
  const std::string value = lower_case(std::string_view(property.values[0]).substr(0, 20));
  if (name == "B" || name == "W") {
    require(!step.move && property.values.size() == 1, "a node has two moves");
    const bool passes = value.empty() || value == "tt" || value == "pass";
    step.move = {name == "B" ? kBlack : kWhite, passes ? kPass : point_from(value, size)};
  } else if (name == "AB" || name == "AW" || name == "AE") {
    add_stones(property, name == "AB" ? kBlack : name == "AW" ? kWhite : kEmpty, size, step.setup);
  } else if (name == "PL") {
    step.mover = value.starts_with('w') || value == "2" ? kWhite : kBlack;
  } else if (name == "C") {
    step.comment = property.values[0];
  }
}

class GameReader {
 public:
  explicit GameReader(SgfScanner& scanner) : scanner_(scanner) {}

  Record read() && {
    SgfNode node;
    while (scanner_.next_node(node)) {
      try {
        add(node);
      } catch (const Error& error) {
        scanner_.fail_at(offset_, error.what());
      }
    }
    record_.steps.shrink_to_fit();
    return std::move(record_);
  }

 private:
  void add(const SgfNode& node) {
    Record::Step step;
    for (const Property& property : node) {
      offset_ = property.offset;
      // A handicap bears on how the first steps are read, so a later one comes too late.
      if (!position_ || property.name != "HA") read_fact(property, record_);
      require(!position_ || record_.size == position_->size(), "the size changes during the game");
    }
    for (const Property& property : node) {
      offset_ = property.offset;
      read_step(property, record_.size, step);
    }
    if (step.setup.empty() && !step.mover && !step.move) {
      std::string& comment =
          (record_.steps.empty() ? record_.comment : record_.steps.back().comment);
      if (!comment.empty() && !step.comment.empty()) comment += '\n';
      comment += step.comment;
      return;
    }
    imply_handicap(step);
    was_set_up_ = was_set_up_ || !step.setup.empty();
    require(record_.steps.size() < Record::kMaxSteps, "the game has over {} moves",
            Record::kMaxSteps);
    offset_ = node[0].offset;
    step.apply(position_ ? *position_ : position_.emplace(record_.size, 0));
    record_.steps.push_back(std::move(step));
  }

  // Some servers leave out the fixed stones, and few say that white is to move.
  void imply_handicap(Record::Step& step) const {
    if (record_.handicap < 2 || (position_ && position_->board().hash() != 0)) return;
    if (!was_set_up_ && step.setup.empty() && step.move && step.move->color == kWhite) {
      step.setup = handicap_stones(record_.size, record_.handicap);
    }
    if (!step.setup.empty() && !step.mover) step.mover = kWhite;
  }

  SgfScanner& scanner_;
  Record record_;
  std::optional<Position> position_;  // From the first step on.
  std::size_t offset_ = 0;            // Of what is being read.
  bool was_set_up_ = false;
};

// A game's start and each set-up build a whole board, and a rectangle makes hundreds of stones, all
// from a few bytes. This is about the bytes that they take in a real record.
std::size_t weight_of(const Record& record) {
  constexpr std::size_t kBoard = 64;
  std::size_t weight = 0;
  for (const Record::Step& step : record.steps) {
    if (weight == 0 || !step.setup.empty()) weight += kBoard + step.setup.size();
  }
  return weight;
}

std::string text_property(std::string_view name, std::string_view text) {
  if (text.empty()) return {};
  std::string property = fmt::format("{}[", name);
  for (const char c : text) {
    if (c == ']' || c == '\\') property += '\\';
    property += c;
  }
  return property + ']';
}

std::string setup_text(const Record::Step& step, int size) {
  // A point may be named twice, and the last time counts.
  std::map<Point, Color> stones;
  for (const Move& stone : step.setup) stones[stone.point] = stone.color;
  std::string text;
  for (const Color color : {kEmpty, kBlack, kWhite}) {
    std::string points;
    for (const auto& [point, stone] : stones) {
      if (stone == color) points += fmt::format("[{}]", text_of(point, size));
    }
    if (!points.empty()) text += fmt::format("A{}{}", "BWE"[color], points);
  }
  return step.mover ? fmt::format("{}PL[{}]", text, "BW"[*step.mover]) : text;
}

template <class Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
  const std::string text = read_sgf_text(path);
  try {
    return parse(text);
  } catch (const Error& cause) {
    fail("{}:{}", path.string(), cause.what());
  }
}

}  // namespace

std::vector<Record> parse_sgf(std::string_view text) {
  SgfScanner scanner(text);
  std::vector<Record> records;
  constexpr std::size_t kFreeWeight = 1 << 20;
  std::size_t weight = 0;
  while (scanner.next_game()) {
    if (weight > kFreeWeight + scanner.offset()) {
      scanner.fail_at(scanner.offset() - 1, "the file has too many games or set-ups for its size");
    }
    Record record = GameReader(scanner).read();
    weight += weight_of(record);
    // Of the games with nothing in them, which could outweigh the file, only a first one is kept.
    if (records.empty() || !record.steps.empty()) records.push_back(std::move(record));
  }
  if (records.empty()) scanner.fail_at(0, kNoGame);
  return records;
}

Record parse_sgf_game(std::string_view text, std::size_t offset) {
  SgfScanner scanner(text, offset);
  if (!scanner.next_game()) scanner.fail_at(0, kNoGame);
  return GameReader(scanner).read();
}

std::string read_sgf_text(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  require(!error, "{}: {}", path.string(), error.message());
  require(bytes <= kMaxSgfBytes, "{}: it is larger than {} MiB", path.string(), kMaxSgfBytes >> 20);
  std::string text(bytes, 0);
  std::ifstream file(path, std::ios::binary);
  require(file.read(text.data(), std::ssize(text)).good(), "{}: it cannot be read", path.string());
  return text;
}

std::vector<Record> read_sgf(const std::filesystem::path& path) {
  return parse_file(path, parse_sgf);
}

Record read_first_game(const std::filesystem::path& path) {
  return parse_file(path, [](std::string_view text) { return parse_sgf_game(text, 0); });
}

bool has_sgf_suffix(std::string_view name) { return lower_case(name).ends_with(".sgf"); }

std::string sgf_text(const Record& record) {
  // The decimal point tells a large komi from one in hundredths.
  std::string text = fmt::format("(;FF[4]GM[1]CA[UTF-8]AP[elf:{}]RU[Chinese]SZ[{}]KM[{:.1f}]",
                                 ELF_VERSION, record.size, record.komi);
  if (record.handicap > 1) text += fmt::format("HA[{}]", record.handicap);
  text += text_property("PB", record.black) + text_property("PW", record.white) +
          text_property("RE", record.result);
  for (std::size_t index = 0; index < record.steps.size(); ++index) {
    const Record::Step& step = record.steps[index];
    const std::string setup = setup_text(step, record.size);
    text += index == 0 || setup.empty() ? "" : ";";
    text += setup;
    if (!step.move) continue;
    text += fmt::format("{};{}[{}]", index % 12 == 0 ? "\n" : "", "BW"[step.move->color],
                        text_of(step.move->point, record.size));
  }
  return text + ")\n";
}

}  // namespace elf::go
