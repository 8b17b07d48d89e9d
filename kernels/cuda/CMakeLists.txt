# libelf_cuda, which is loaded only when a GPU is asked for. nvcc is called directly: CMake 3.25.1
# knows no C++20 for it, and would compile the PTX once for each architecture.
set(objects)
file(GLOB sources CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -O2 --expt-relaxed-constexpr -ccbin ${CMAKE_CXX_COMPILER}
            -Xcompiler=-fPIC -arch=compute_80 -code=sm_80,sm_90,compute_80
            -I${PROJECT_SOURCE_DIR} -MD -MF ${object}.d -c ${source} -o ${object})
  list(APPEND objects ${object})
endforeach()

add_library(elf_cuda SHARED runtime.cc ${objects})
target_link_libraries(elf_cuda PRIVATE fmt::fmt CUDA::cudart_static CUDA::cuda_driver)
# Its copy of the runtime stays its own, whichever one LibTorch brings.
target_link_options(elf_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
install(TARGETS elf_cuda DESTINATION elf)
