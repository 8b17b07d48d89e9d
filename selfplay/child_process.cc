#include "selfplay/child_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "elf_core/error.h"

namespace elf {

// A socket, unlike a pipe, can be written to without the risk of SIGPIPE.
ChildProcess::ChildProcess(const std::string& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("it cannot be started: {}", std::generic_category().message(errno));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  // It may outlive this process, and must then hold none of its ports and locks.
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::array<const char*, 4> words = {"sh", "-c", command.c_str(), nullptr};
  const int error = posix_spawn(&id_, "/bin/sh", &actions, &attributes,
                                const_cast<char**>(words.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    fail("it cannot be started: {}", std::generic_category().message(error));
  }
  socket_ = ends[0];
}

ChildProcess::~ChildProcess() {
  // The end of its input gives it a moment to leave by itself.
  shutdown(socket_, SHUT_WR);
  std::string rest;
  read(rest, Seconds(0.2));
  kill(-id_, SIGKILL);
  waitpid(id_, nullptr, 0);
  close(socket_);
}

bool ChildProcess::write(std::string_view text) const {
  return send(socket_, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT) == std::ssize(text);
}

bool ChildProcess::read(std::string& text, Seconds patience) const {
  pollfd wanted{socket_, POLLIN, 0};
  if (poll(&wanted, 1, static_cast<int>(patience.count() * 1000)) <= 0) return true;
  std::array<char, 4096> bytes;
  const ssize_t count = recv(socket_, bytes.data(), bytes.size(), 0);
  if (count > 0) text.append(bytes.data(), count);
  return count > 0;
}

}  // namespace elf
