file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB cuda_tests CONFIGURE_DEPENDS cuda/*.cpp)
list(REMOVE_ITEM sources ${cuda_tests})

add_executable(sapwood_tests ${sources})
target_include_directories(sapwood_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sapwood_tests PRIVATE sapwood_capi sapwood_core)

# The tests take longer to compile than to run. The core keeps the build type's optimisation.
target_compile_options(sapwood_tests PRIVATE -Og)
target_precompile_headers(sapwood_tests PRIVATE ${standard_headers})

# The emulation switches stacks in x86-64 assembly, and ThreadSanitizer cannot follow that.
if(LINUX AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT SAPWOOD_SANITIZE MATCHES thread)
  add_subdirectory(../cuda/emulation emulation)
  add_dependencies(sapwood_tests sapwood_cuda_emulated)
  target_sources(sapwood_tests PRIVATE ${cuda_tests})
  target_compile_definitions(sapwood_tests
                             PRIVATE SAPWOOD_EMULATED_CUDA="$<TARGET_FILE:sapwood_cuda_emulated>")
endif()
