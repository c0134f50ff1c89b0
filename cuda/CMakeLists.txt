if(NOT SAPWOOD_CUDA)
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE banner)
  string(REGEX MATCH "release ([0-9]+)" release "${banner}")
  set(release ${CMAKE_MATCH_1})
endif()
if(NOT release GREATER_EQUAL 12)
  if(SAPWOOD_CUDA STREQUAL AUTO)
    message(STATUS "Building without CUDA: no working nvcc of release 12 or later")
    return()
  endif()
  message(FATAL_ERROR "SAPWOOD_CUDA is ON, but there is no working nvcc of release 12 or later")
endif()

# Code for sm_X0 runs on every sm_Xy, and the newest target's PTX covers GPUs that are newer still.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE codes)
  string(REGEX MATCHALL "[0-9]+" targets "${codes}")
  list(FILTER targets INCLUDE REGEX "^(75|[89]0|[1-9][0-9]0)$")
  list(SORT targets COMPARE NATURAL)
  list(POP_BACK targets newest)
  list(TRANSFORM targets APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${targets} ${newest})
endif()
enable_language(CUDA)

file(GLOB sources CONFIGURE_DEPENDS *.cu)
add_library(sapwood_cuda MODULE ${sources})
target_include_directories(sapwood_cuda PRIVATE ../cpp)
target_link_options(sapwood_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(sapwood_cuda PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF
                      CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden)

# The same model as on the CPU needs the same rounding: no fused multiply-add, and exact division.
target_compile_options(sapwood_cuda PRIVATE --fmad=false --prec-div=true --prec-sqrt=true
                       --ftz=false -Xcompiler=-ffp-contract=off,-Wall,-Wextra)

# Shared templates take lambdas from either side, and shared headers have pragmas for GCC (1675).
target_compile_options(sapwood_cuda PRIVATE --expt-relaxed-constexpr --diag-suppress=1675)
if(SAPWOOD_WERROR)
  target_compile_options(sapwood_cuda PRIVATE --Werror=all-warnings -Xcompiler=-Werror
                         -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()
install(TARGETS sapwood_cuda DESTINATION sapwood)
