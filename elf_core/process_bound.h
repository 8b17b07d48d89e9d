#pragma once

#include <memory>
#include <tuple>

#include "elf_core/error.h"

namespace elf {

// How many forks lie between the first process and this one. Unlike getpid, it is no system call.
int fork_depth();

// Owns an object that has threads. A forked child has the object but not its threads, so there it
// cannot be used and is never destroyed.
template <class T>
class ProcessBound {
 public:
  explicit ProcessBound(std::unique_ptr<T> object) : object_(std::move(object)) {}
  ~ProcessBound() {
    if (forked()) std::ignore = object_.release();
  }
  ProcessBound(const ProcessBound&) = delete;
  ProcessBound& operator=(const ProcessBound&) = delete;

  bool forked() const { return fork_depth() != depth_; }

  T& operator*() const {
    require(!forked(), "games that were started before a fork cannot be used after it");
    return *object_;
  }
  T* operator->() const { return &**this; }

 private:
  std::unique_ptr<T> object_;
  int depth_ = fork_depth();
};

}  // namespace elf
