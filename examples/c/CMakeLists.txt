# The same programs through CMake, with the static library.
cmake_minimum_required(VERSION 3.18)
project(sapwood_c_examples LANGUAGES C)

find_package(sapwood 0.1 REQUIRED)

foreach(program score train)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE sapwood::static)
endforeach()
