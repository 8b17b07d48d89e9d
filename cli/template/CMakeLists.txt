cmake_minimum_required(VERSION 3.25)
project(tictactoe LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# The `elf` on the PATH, or else the one that wrote this file, knows where its headers are.
find_program(ELF_PROGRAM elf REQUIRED PATHS [==[@ELF_BIN@]==])
execute_process(COMMAND ${ELF_PROGRAM} --cmake-dir OUTPUT_VARIABLE elf_DIR
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(elf REQUIRED CONFIG)

elf_add_plugin(plugin OUTPUT_NAME tictactoe SOURCES tictactoe.cc)

# Run these with `ctest --test-dir build --output-on-failure`.
enable_testing()
set(game tictactoe --plugin $<TARGET_FILE:plugin>)
add_test(NAME conformance COMMAND ${ELF_PROGRAM} check ${game})

# The numbers of move sequences of a length are known, and pin the rules.
function(expect_sequences length count)
  add_test(NAME sequences_of_${length} COMMAND ${ELF_PROGRAM} perft ${game} ${length})
  set_tests_properties(sequences_of_${length} PROPERTIES PASS_REGULAR_EXPRESSION "^${count}\n$")
endfunction()
expect_sequences(6 54720)
expect_sequences(9 127872)
