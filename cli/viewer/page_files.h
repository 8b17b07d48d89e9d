#pragma once

#include <map>
#include <string_view>

namespace elf::cli::viewer {

// The contents of the files in page/, by paths such as "/index.html".
const std::map<std::string_view, std::string_view>& page_files();

}  // namespace elf::cli::viewer
