# The CUDA kernels on a CPU. The library has the name of the real one, so a process that loads it
# first gets simulated GPUs.
add_library(elf_simulator SHARED kernels.cc machine.cc threads.cc)
target_include_directories(elf_simulator BEFORE PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(elf_simulator PRIVATE elf)
# Misaligned loads, which fault on a GPU, trap here too.
target_compile_options(elf_simulator PRIVATE -O1 -fno-strict-aliasing -Wno-unknown-pragmas
                       -fsanitize=alignment -fsanitize-undefined-trap-on-error)
set_target_properties(elf_simulator PROPERTIES OUTPUT_NAME elf_cuda
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulator)
