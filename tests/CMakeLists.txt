find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS */*.cc)
add_executable(elf_tests ${sources})
target_link_libraries(elf_tests PRIVATE elf hwy::hwy nlohmann_json::nlohmann_json GTest::gmock_main)
# The code under test is in the library. The tests themselves only need to compile quickly.
target_compile_options(elf_tests PRIVATE -Og)
gtest_discover_tests(elf_tests DISCOVERY_MODE PRE_TEST)
