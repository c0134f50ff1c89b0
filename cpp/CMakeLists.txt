find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.simd.cpp)
file(GLOB api_sources CONFIGURE_DEPENDS capi/*.cpp)
list(REMOVE_ITEM sources ${kernel_sources} ${api_sources})

add_library(sapwood_core STATIC ${sources})
target_include_directories(sapwood_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sapwood_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(sapwood_core PRIVATE ${standard_headers})

# Compiles every *.simd.cpp once more, for one instruction set. See base/simd.hpp.
function(add_kernels isa)
  add_library(sapwood_kernels_${isa} OBJECT ${kernel_sources})
  target_include_directories(sapwood_kernels_${isa} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(sapwood_kernels_${isa} PRIVATE SAPWOOD_ISA=k${isa})
  target_compile_options(sapwood_kernels_${isa} PRIVATE ${ARGN})
  target_sources(sapwood_core PRIVATE $<TARGET_OBJECTS:sapwood_kernels_${isa}>)
  set(kernel_objects ${kernel_objects} $<TARGET_OBJECTS:sapwood_kernels_${isa}> PARENT_SCOPE)
endfunction()

add_kernels(Portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  target_compile_definitions(sapwood_core PUBLIC SAPWOOD_X86_KERNELS)
  add_kernels(Avx2 -mavx2 -mbmi2)
  add_kernels(Avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mbmi2 -mprefer-vector-width=512)
endif()

add_subdirectory(capi)
