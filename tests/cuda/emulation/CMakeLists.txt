# cuda/ itself, built by the C++ compiler against the emulation.
file(GLOB backend CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cuda/*.cu)
set_source_files_properties(${backend} PROPERTIES LANGUAGE CXX)

add_library(sapwood_cuda_emulated MODULE ${backend} blocks.cpp runtime.cpp)
target_include_directories(sapwood_cuda_emulated PRIVATE . ${PROJECT_SOURCE_DIR}/cpp)
target_compile_options(sapwood_cuda_emulated PRIVATE -fno-strict-aliasing -fcf-protection=none
                       -Wno-unknown-pragmas)
