# All that needs LibTorch: the operators, the torch::nn modules, and the interpreter for what is not compiled.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(elf_torch SHARED ${sources})
target_link_libraries(elf_torch PRIVATE elf libtorch)
# Torch's own fmt headers shadow the system's, and come with no library.
target_compile_definitions(elf_torch PRIVATE FMT_HEADER_ONLY)
set_target_properties(elf_torch PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../torch/lib")
install(TARGETS elf_torch DESTINATION elf)
install(FILES functional.h layers.h DESTINATION elf/include/models/torch)
install(FILES ${PROJECT_SOURCE_DIR}/kernels/geometry.h DESTINATION elf/include/kernels)
