// Reading and writing whole files. Every file that Sapwood writes goes through AtomicFile, so it
// appears complete or not at all. Failures throw std::filesystem::filesystem_error.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/types.hpp"

namespace sapwood {

// The file's first `limit` bytes, or all of them if it is shorter.
std::string read_file(const std::filesystem::path& path, size_t limit);

// Writes a temporary file beside `path`, and renames it to `path` on commit. Until then, a failure
// or a crash leaves any existing file intact. The constructor throws if the path cannot be written.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() { discard(); }

  int descriptor() const { return descriptor_; }
  void write(std::string_view bytes);
  void commit();
  void discard() noexcept;  // does nothing after a commit

 private:
  std::filesystem::path path_, target_, temporary_;
  int descriptor_ = -1;
};

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace sapwood
