// The header and trailer of every saved file: magic bytes, format version, length and checksum.
#pragma once

#include <filesystem>

#include "base/bytes.hpp"
#include "base/function_ref.hpp"

namespace sapwood {

struct Envelope {
  std::string_view magic;  // eight bytes
  const char* noun;
  uint32_t version;  // the newest

  std::string seal(FunctionRef<void(ByteWriter&)> write) const;

  // Throws InvalidInput unless the bytes are one complete, undamaged file and `read` consumes all
  // its contents.
  void open(std::string_view bytes, FunctionRef<void(ByteReader&, uint32_t version)> read) const;

  // Checks the header first, so a large file of another kind is refused without being read.
  std::string bytes_of(const std::filesystem::path& path) const;

 private:
  uint32_t check_header(std::string_view header, uint64_t size) const;
};

}  // namespace sapwood
