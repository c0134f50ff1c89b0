file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

add_executable(sapwood_tests ${sources})
target_include_directories(sapwood_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sapwood_tests PRIVATE sapwood_core)

# The tests take longer to compile than to run. The core keeps the build type's optimisation.
target_compile_options(sapwood_tests PRIVATE -Og)
target_precompile_headers(sapwood_tests PRIVATE <algorithm> <cmath> <filesystem> <functional> <map>
                          <memory> <optional> <span> <string> <thread> <variant> <vector>)
