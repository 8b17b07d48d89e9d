#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace elf::cli::viewer {

// Answers `POST /api/NAME` with JSON. What it throws goes to the caller as a refusal.
using Api = std::function<std::string(std::string_view name, const std::string& body)>;

// Serves the page and the API on loopback, on this thread, for as long as the process lasts. With
// port 0 it takes a free one. `on_ready` gets the page's address.
void serve(int port, const Api& api, const std::function<void(const std::string&)>& on_ready);

}  // namespace elf::cli::viewer
