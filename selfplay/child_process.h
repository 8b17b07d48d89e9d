#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "collectors/counters.h"

namespace elf {

// A shell command whose standard input and output are ours. It is killed, with all that it has
// started, when this is destroyed.
class ChildProcess {
 public:
  explicit ChildProcess(const std::string& command);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  // Both return false once it has gone.
  bool write(std::string_view text) const;
  // Appends what it has written, or writes within `patience`.
  bool read(std::string& text, Seconds patience) const;

 private:
  int socket_ = -1;
  pid_t id_ = 0;
};

}  // namespace elf
