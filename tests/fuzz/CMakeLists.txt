# libFuzzer targets, which `make fuzz` builds with Clang and runs.
foreach(name model dataset settings)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE sapwood_core)
endforeach()
target_link_libraries(fuzz_settings PRIVATE sapwood_capi)
