# The package for building against an installed elf-rl. `elf --cmake-dir` prints its folder.
#
#   elf::elf                                                   the headers and the library
#   elf::nn                                                    the layers, with LibTorch
#   elf_add_plugin(TARGET [OUTPUT_NAME NAME] SOURCES FILE...)  builds NAME.so

if(NOT TARGET elf::elf)
  cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH elf_root)
  add_library(elf::elf SHARED IMPORTED)
  set_target_properties(elf::elf PROPERTIES
    IMPORTED_LOCATION "${elf_root}/libelf.so"
    INTERFACE_INCLUDE_DIRECTORIES "${elf_root}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20)

  # The layers must use the LibTorch that they were built on, which is installed beside them.
  cmake_path(REPLACE_FILENAME elf_root torch OUTPUT_VARIABLE elf_torch)
  add_library(elf::nn SHARED IMPORTED)
  set_target_properties(elf::nn PROPERTIES
    IMPORTED_LOCATION "${elf_root}/libelf_torch.so"
    INTERFACE_INCLUDE_DIRECTORIES "${elf_torch}/include;${elf_torch}/include/torch/csrc/api/include"
    INTERFACE_LINK_LIBRARIES "elf::elf;${elf_torch}/lib/libtorch_cpu.so;${elf_torch}/lib/libc10.so")
endif()

function(elf_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" OUTPUT_NAME SOURCES)
  add_library(${target} MODULE ${plugin_SOURCES})
  target_link_libraries(${target} PRIVATE elf::elf)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  # Hidden, so that two plug-ins may have classes of the same name, and so that calls are inlined.
  set_target_properties(${target} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
  if(plugin_OUTPUT_NAME)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${plugin_OUTPUT_NAME})
  endif()
endfunction()
