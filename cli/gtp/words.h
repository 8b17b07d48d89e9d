#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "elf_core/error.h"
#include "elf_core/text.h"
#include "games/go/position.h"

namespace elf::cli::gtp {

inline std::optional<go::Color> color_from(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "b" || word == "black") return go::kBlack;
  if (word == "w" || word == "white") return go::kWhite;
  return {};
}

// The arguments of a request, read from the left.
class Words {
 public:
  explicit Words(std::span<const std::string> words) : rest_(words) {}

  bool empty() const { return rest_.empty(); }

  const std::string& text() {
    require(!empty(), "syntax error: an argument is missing");
    return std::exchange(rest_, rest_.subspan(1))[0];
  }

  // GTP has no quoting, so a path with spaces takes all words but a last number.
  std::string path() {
    std::string whole = text();
    for (int number = 0; rest_.size() > 1 || (!empty() && !parse_number(rest_[0], number));) {
      (whole += ' ') += text();
    }
    return whole;
  }

  template <class T>
  T number(T least = 0) {
    const std::string& word = text();
    T value{};
    require(parse_number(word, value) && value >= least && value < 1e9,
            "syntax error: '{:.20}' is no fit number", word);
    return value;
  }

  go::Color color() {
    const std::string& word = text();
    if (const std::optional<go::Color> color = color_from(word)) return *color;
    fail("syntax error: '{:.20}' is no colour", word);
  }

  go::Move move(go::Color color, int size) {
    const std::string& word = text();
    if (const std::optional<go::Point> point = go::parse_point(word, size)) return {color, *point};
    if (go::parse_point(word, go::kMaxSize)) fail("illegal move");
    fail("syntax error: '{:.20}' is no vertex", word);
  }

  // "[COLOR] [interval] [CENTISECONDS]". Returns the seconds.
  double analysis(go::Color& color) {
    if (const auto given = empty() ? std::nullopt : color_from(rest_[0])) {
      color = *given;
      text();
    }
    if (!empty() && lower_case(rest_[0]) == "interval") text();
    const int centiseconds = empty() ? 100 : number<int>();
    require(empty(), "syntax error: an analysis takes only a colour and an interval");
    return std::max(centiseconds, 1) / 100.0;
  }

 private:
  std::span<const std::string> rest_;
};

}  // namespace elf::cli::gtp
