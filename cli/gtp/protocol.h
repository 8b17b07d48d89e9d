#pragma once

#include <optional>
#include <queue>
#include <string>
#include <string_view>
#include <vector>

// The framing of the Go Text Protocol, version 2, on stdin and stdout.
namespace elf::cli::gtp {

struct Request {
  std::string id;
  std::string name;  // In lower case.
  std::vector<std::string> words;
  bool too_long = false;
};

class Connection {
 public:
  // Waits for a request. There is none at the end of the input.
  std::optional<Request> next();
  // Whether `next` would return at once.
  bool has_input();

  // A response may be sent line by line. One that has begun can no longer fail.
  void send_line(std::string_view line);
  void succeed(std::string_view text);
  void refuse(const std::string& cause);

 private:
  void read(int milliseconds);
  void take(char c);

  std::string line_;
  std::queue<Request> requests_;
  bool in_comment_ = false;
  bool ended_ = false;
  std::string id_;
  bool responding_ = false;
};

}  // namespace elf::cli::gtp
