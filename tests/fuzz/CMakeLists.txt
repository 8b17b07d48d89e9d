# Only the preset `fuzz` can link it.
file(GLOB gtp CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/gtp/*.cc)
add_library(elf_readers OBJECT readers.cc)
target_link_libraries(elf_readers PUBLIC elf nlohmann_json::nlohmann_json)
if(CMAKE_CXX_FLAGS MATCHES fuzzer)
  add_executable(elf_fuzz ${gtp})
  target_link_libraries(elf_fuzz PRIVATE elf_readers)
  target_link_options(elf_fuzz PRIVATE -fsanitize=fuzzer)
endif()
