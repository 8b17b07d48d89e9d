#pragma once

#include <unistd.h>

#include <memory>
#include <tuple>

#include "elf_core/error.h"

namespace elf {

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

  bool forked() const { return getpid() != process_; }

  T& operator*() const {
    require(!forked(), "games that were started before a fork cannot be used after it");
    return *object_;
  }
  T* operator->() const { return &**this; }

 private:
  std::unique_ptr<T> object_;
  pid_t process_ = getpid();
};

}  // namespace elf
