#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace elf::go {

struct Property {
  std::string name;  // In capitals.
  std::vector<std::string> values;
  std::size_t offset = 0;
};

using SgfNode = std::vector<Property>;

// Splits a collection into the nodes of each game's first variation. It counts brackets and does
// not recurse, so nesting has no limit.
class SgfScanner {
 public:
  explicit SgfScanner(std::string_view text, std::size_t offset = 0)
      : text_(text), offset_(offset) {}

  // Moves to the next game, past any text such as the headers of a mail.
  bool next_game();
  // Returns false at the end of the game.
  bool next_node(SgfNode& node);
  // Moves to that end quickly, and overlooks any fault on the way.
  void skip_game();
  std::size_t offset() const { return offset_; }

  [[noreturn]] void fail_at(std::size_t offset, std::string_view cause) const;

 private:
  char peek();  // The next character that is not white space.
  Property read_property();
  std::string read_value();

  std::string_view text_;
  std::size_t offset_;
  std::size_t depth_ = 0;
  int values_in_node_ = 0;
  bool on_main_line_ = true;
};

}  // namespace elf::go
