cmake_minimum_required(VERSION 3.25)
project(elf VERSION 0.1.0 LANGUAGES CXX)

option(ELF_PYTHON "Build the LibTorch library and the Python extension" ON)
option(ELF_CUDA "Build the CUDA kernels, if there is a CUDA Toolkit" ON)
option(ELF_TESTS "Define the test and benchmark programs" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH $ORIGIN)

# Without contraction a sum rounds alike in every instantiation of a kernel, so a row's result
# does not depend on the size of its batch.
add_compile_options(-Wall -Wextra -ffp-contract=off
                    $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
add_compile_definitions(ELF_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})

find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS context)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
if(ELF_PYTHON)
  include(cmake/python_and_torch.cmake)
endif()

# A layer is the sources of one folder. Together the layers make libelf, which needs no LibTorch.
add_library(elf SHARED)
target_link_libraries(elf PUBLIC fmt::fmt Threads::Threads)
install(TARGETS elf DESTINATION elf)

# What a plug-in is built against. These headers need only the standard library.
set(interface action_space blocking_game conformance coroutine game game_set game_spec options
              picture random registry table tensor turn_game)
list(TRANSFORM interface REPLACE ".+" "elf_core/\\0.h")
install(FILES ${interface} DESTINATION elf/include/elf_core)
install(FILES cmake/elfConfig.cmake DESTINATION elf/cmake)

function(elf_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES")
  file(GLOB sources CONFIGURE_DEPENDS ${layer_SOURCES})
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PRIVATE fmt::fmt ${layer_USES})
  target_link_libraries(elf PRIVATE ${name})
endfunction()

elf_layer(elf_core SOURCES elf_core/*.cc USES Boost::context ${CMAKE_DL_LIBS})
# A function there may be entered on one stack and left on another, which ThreadSanitizer's record
# of calls cannot follow.
set_source_files_properties(elf_core/coroutine.cc PROPERTIES COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:--param=tsan-instrument-func-entry-exit=0>)
elf_layer(elf_games SOURCES games/*/*.cc)
elf_layer(elf_collectors SOURCES collectors/*.cc USES Boost::headers)
elf_layer(elf_selfplay SOURCES selfplay/*.cc USES nlohmann_json::nlohmann_json)
elf_layer(elf_kernels SOURCES kernels/*.cc kernels/cpu/*.cc USES hwy::hwy)
# A game has its file to itself, as a plug-in has, and Highway includes each kernel's file in itself.
set_target_properties(elf_games elf_kernels PROPERTIES UNITY_BUILD OFF)
elf_layer(elf_models SOURCES models/*.cc models/compiler/*.cc models/gpu/*.cc
          USES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_subdirectory(cli)
if(ELF_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(CUDAToolkit_FOUND)
  add_subdirectory(kernels/cuda)
endif()
if(ELF_PYTHON)
  add_subdirectory(models/torch)
  add_subdirectory(python)
endif()
if(ELF_TESTS)
  enable_testing()
  add_subdirectory(tests EXCLUDE_FROM_ALL)
  add_subdirectory(benchmarks EXCLUDE_FROM_ALL)
endif()
