# The extension trades NumPy arrays with Python, so it needs no LibTorch and `import elf` is quick.
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
pybind11_add_module(_native NO_EXTRAS ${sources})
target_link_libraries(_native PRIVATE elf)
target_compile_definitions(_native PRIVATE ELF_TORCH_VERSION="${ELF_TORCH_VERSION}")
install(TARGETS _native DESTINATION elf)
