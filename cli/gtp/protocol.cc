#include "cli/gtp/protocol.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <utility>

#include "cli/output.h"
#include "elf_core/text.h"

namespace elf::cli::gtp {
namespace {

constexpr std::size_t kLongestLine = 1 << 16;

std::optional<Request> request_from(std::string_view line) {
  const bool too_long = line.size() > kLongestLine;
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  const std::vector<std::string_view> words = split(line, " \t");
  if (words.empty() && !too_long) return {};
  Request request;
  request.too_long = too_long;
  auto word = words.begin();
  if (word != words.end() && word->find_first_not_of("0123456789") == std::string_view::npos) {
    request.id = *word++;
  }
  if (word != words.end()) request.name = lower_case(*word++);
  request.words.assign(word, words.end());
  return request;
}

}  // namespace

void Connection::take(char c) {
  if (c == '\n' || c == '\r') {
    if (std::optional<Request> request = request_from(line_)) requests_.push(std::move(*request));
    line_.clear();
    in_comment_ = false;
  } else if (c == '#') {
    in_comment_ = true;
  } else if (!in_comment_ && line_.size() <= kLongestLine &&
             (c == '\t' || std::iscntrl(static_cast<unsigned char>(c)) == 0)) {
    line_ += c;
  }
}

void Connection::read(int milliseconds) {
  pollfd wanted{STDIN_FILENO, POLLIN, 0};
  if (poll(&wanted, 1, milliseconds) <= 0) return;
  std::array<char, 4096> bytes;
  const ssize_t count = ::read(STDIN_FILENO, bytes.data(), bytes.size());
  for (ssize_t index = 0; index < count; ++index) take(bytes[index]);
  ended_ = count <= 0;
  if (ended_) take('\n');
}

bool Connection::has_input() {
  if (requests_.empty() && !ended_) read(0);
  return !requests_.empty() || ended_;
}

std::optional<Request> Connection::next() {
  while (requests_.empty() && !ended_) read(-1);
  if (requests_.empty()) return {};
  Request request = std::move(requests_.front());
  requests_.pop();
  id_ = request.id;
  return request;
}

void Connection::send_line(std::string_view line) {
  if (!std::exchange(responding_, true)) print_text(fmt::format("={}\n", id_));
  print_text(fmt::format("{}\n", line));
}

void Connection::succeed(std::string_view text) {
  if (std::exchange(responding_, false)) {
    print_text(text.empty() ? "\n" : fmt::format("{}\n\n", text));
  } else {
    print_text(fmt::format("={} {}\n\n", id_, text));
  }
}

void Connection::refuse(const std::string& cause) {
  if (responding_) {
    fmt::print(stderr, "elf: {}\n", printable(cause));
    succeed("");
  } else {
    print_text(fmt::format("?{} {}\n\n", id_, printable(cause)));
  }
}

}  // namespace elf::cli::gtp
