#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace elf {

// Registers all the games of a shared library, or throws and registers none. Returns their names.
// None of the library's code runs unless it was built for this interface. Loading it again does
// nothing.
std::vector<std::string> load_plugin(const std::filesystem::path& path);

// The folder of this library, which also holds the installed headers and CMake package.
std::filesystem::path library_folder();

}  // namespace elf
