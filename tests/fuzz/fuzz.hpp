// What the fuzz targets share.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "model/envelope.hpp"

namespace sapwood::fuzz {

inline void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "untrue: %s\n", claim);
  std::abort();
}

// The input with the right magic, length and checksum, so that a mutation reaches what is inside.
inline std::string resealed(std::string_view input, std::string_view magic, uint32_t newest) {
  constexpr size_t kHeaderBytes = 20, kChecksumBytes = 4;
  if (input.size() < kHeaderBytes + kChecksumBytes) return std::string(input);
  const uint32_t version = (static_cast<uint8_t>(input[magic.size()]) - 1u) % newest + 1;
  return Envelope{magic, "", version}.seal([&](ByteWriter& out) {
    out.bytes() += input.substr(kHeaderBytes, input.size() - kHeaderBytes - kChecksumBytes);
  });
}

}  // namespace sapwood::fuzz
