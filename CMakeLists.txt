cmake_minimum_required(VERSION 3.25.2)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" version "${version_line}")
project(sapwood VERSION ${version} LANGUAGES CXX)

option(SAPWOOD_PYTHON "Build the Python module" OFF)
option(SAPWOOD_TESTS "Build the C++ tests" OFF)
option(SAPWOOD_WERROR "Treat compiler warnings, and register spills, as errors" OFF)
set(SAPWOOD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(SAPWOOD_CUDA AUTO CACHE STRING "Build the Python module's CUDA backend: ON, OFF, or AUTO if nvcc is found")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(SAPWOOD_VERSION="${PROJECT_VERSION}")

# A fused multiply-add rounds differently, so the same model everywhere needs them off. The other
# two flags change no result, and let loops with conditions and square roots vectorise.
set(flags -ffp-contract=off -fno-trapping-math -fno-math-errno)
list(APPEND flags -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # Kernels join conditions with & so that they need no branch.
  list(APPEND flags -Wno-bitwise-instead-of-logical)
endif()
if(SAPWOOD_WERROR)
  list(APPEND flags -Werror)
endif()
if(SAPWOOD_SANITIZE)
  list(APPEND flags -fsanitize=${SAPWOOD_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SAPWOOD_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")

# Parsing these takes a quarter of a typical file's compile time, so each large target precompiles them.
set(standard_headers <algorithm> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory>
                     <mutex> <numeric> <optional> <set> <span> <string> <thread> <unordered_map>
                     <variant> <vector>)

add_subdirectory(cpp)
if(SAPWOOD_PYTHON)
  add_subdirectory(cuda)
  add_subdirectory(python)
endif()
if(SAPWOOD_TESTS)
  add_subdirectory(tests/cpp EXCLUDE_FROM_ALL)
endif()
if(SAPWOOD_SANITIZE MATCHES fuzzer-no-link)
  add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
endif()
