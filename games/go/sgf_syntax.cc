#include "games/go/sgf_syntax.h"

#include <algorithm>
#include <cctype>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf::go {
namespace {

constexpr std::string_view kSpace = " \t\r\n\v\f";
constexpr int kMostValuesInNode = 10'000;

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }

}  // namespace

void SgfScanner::fail_at(std::size_t offset, std::string_view cause) const {
  const std::string_view before = text_.substr(0, offset);
  const auto lines = std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
  fail("{}:{}: {}", lines + 1, before.size() - before.find_last_of("\r\n"), cause);
}

bool SgfScanner::next_game() {
  while ((offset_ = text_.find('(', offset_)) != std::string_view::npos) {
    const std::size_t next = text_.find_first_not_of(kSpace, ++offset_);
    if (next == std::string_view::npos || text_[next] != ';') continue;
    depth_ = 1;
    on_main_line_ = true;
    return true;
  }
  return false;
}

void SgfScanner::skip_game() {
  for (bool in_value = false; depth_ > 0 && offset_ < text_.size(); ++offset_) {
    const char mark = text_[offset_];
    if (in_value && mark == '\\') ++offset_;
    if (!in_value && mark == '(') ++depth_;
    if (!in_value && mark == ')') --depth_;
    in_value = in_value ? mark != ']' : mark == '[';
  }
}

char SgfScanner::peek() {
  offset_ = text_.find_first_not_of(kSpace, offset_);
  if (offset_ == std::string_view::npos) fail_at(text_.size(), "the file ends inside a game");
  return text_[offset_];
}

bool SgfScanner::next_node(SgfNode& node) {
  while (depth_ > 0) {
    const char mark = peek();
    ++offset_;
    if (mark == '(') {
      ++depth_;
    } else if (mark == ')') {
      --depth_;
      on_main_line_ = false;
    } else if (mark == ';') {
      node.clear();
      values_in_node_ = 0;
      while (is_letter(peek())) node.push_back(read_property());
      if (on_main_line_) return true;
    } else {
      fail_at(offset_ - 1, "a property, ';', '(' or ')' must come here");
    }
  }
  return false;
}

// Old files pad names with small letters, as in "AddBlack". A name of small letters alone is
// taken as capitals.
Property SgfScanner::read_property() {
  Property property{{}, {}, offset_};
  std::string whole;
  for (; offset_ < text_.size() && is_letter(text_[offset_]); ++offset_) {
    whole += static_cast<char>(std::toupper(text_[offset_]));
    if (whole.back() == text_[offset_]) property.name += whole.back();
  }
  if (property.name.empty() || (whole.size() == 2 && whole[0] == property.name[0])) {
    property.name = whole;
  }
  if (peek() != '[') fail_at(property.offset, fmt::format("'{:.20}' has no value", whole));
  while (peek() == '[') {
    if (++values_in_node_ > kMostValuesInNode) fail_at(offset_, "a node has over 10,000 values");
    property.values.push_back(read_value());
  }
  return property;
}

std::string SgfScanner::read_value() {
  const std::size_t start = offset_++;
  std::string value;
  while (offset_ < text_.size() && text_[offset_] != ']') {
    const bool escaped = text_[offset_] == '\\' && offset_ + 1 < text_.size();
    if (escaped) ++offset_;
    if (escaped && (text_[offset_] == '\r' || text_[offset_] == '\n')) {  // A soft line break.
      offset_ += text_.substr(offset_).starts_with("\r\n") ? 2 : 1;
    } else {
      value += text_[offset_++];
    }
  }
  if (offset_++ == text_.size()) fail_at(start, "this '[' is never closed");
  return std::string(trim(value));
}

}  // namespace elf::go
