#pragma once

#include "cli/arguments.h"
#include "cli/viewer/library.h"
#include "cli/viewer/session.h"

// What the page asks, and the answers in JSON. page/main.js is the other side.
namespace elf::cli::viewer {

// Each prints the page's address, and serves until the process ends.
class Site {
 public:
  explicit Site(Arguments& arguments);

  void serve(Session& session) const;
  void serve(Library& library, const std::string& title) const;

 private:
  const Arguments& arguments_;
  int port_ = 0;
};

}  // namespace elf::cli::viewer
