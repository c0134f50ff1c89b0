# cmake -S . -B build -DCMAKE_PREFIX_PATH=where/sapwood/is/installed && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(sapwood_service LANGUAGES CXX)

find_package(sapwood 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(service service.cpp)
target_compile_features(service PRIVATE cxx_std_17)
target_link_libraries(service PRIVATE sapwood::sapwood Threads::Threads)
