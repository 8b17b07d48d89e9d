find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

add_subdirectory(fuzz)
add_subdirectory(simulator)

file(GLOB sources CONFIGURE_DEPENDS */*.cc)
list(FILTER sources EXCLUDE REGEX "/tests/(fuzz|simulator)/")
add_executable(elf_tests ${sources})
target_link_libraries(elf_tests PRIVATE elf hwy::hwy nlohmann_json::nlohmann_json GTest::gmock_main)
# The code under test is in the library. The tests themselves only need to compile quickly.
target_compile_options(elf_tests PRIVATE -Og)
gtest_discover_tests(elf_tests DISCOVERY_MODE PRE_TEST)

if(ELF_PYTHON)
  add_executable(elf_torch_tests models/torch/layers_test.cc)
  target_link_libraries(elf_torch_tests PRIVATE elf_torch libtorch GTest::gtest_main)
  target_compile_options(elf_torch_tests PRIVATE -O0)
  gtest_discover_tests(elf_torch_tests DISCOVERY_MODE PRE_TEST)
  # A test builds the example as a user would. This target only tells clang-tidy how.
  add_library(elf_example OBJECT ${PROJECT_SOURCE_DIR}/examples/sparse_training/main.cc)
  target_link_libraries(elf_example PRIVATE libtorch)
endif()
