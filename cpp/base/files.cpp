#include "base/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#include "base/error.hpp"

namespace sapwood {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

void check(bool succeeded, const fs::path& path) {
  if (!succeeded) throw fs::filesystem_error("", path, {errno, std::generic_category()});
}

}  // namespace

std::string read_file(const fs::path& path, size_t limit) {
  const File file(std::fopen(path.c_str(), "rb"));
  check(file != nullptr, path);
  std::string bytes(std::min<uintmax_t>(limit, fs::file_size(path)), '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  check(!std::ferror(file.get()), path);
  return bytes;
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  const fs::path target = fs::weakly_canonical(path);  // write through a link, not over it
  const fs::file_status earlier = fs::status(target);
  if (fs::exists(earlier) && !fs::is_regular_file(earlier) && !fs::is_directory(earlier)) {
    fail("'", path.string(), "' is not a regular file, so it cannot be replaced.");
  }
  const fs::path draft = target.parent_path() / text(".sapwood-", std::random_device()(), ".tmp");
  File file(std::fopen(draft.c_str(), "wbx"));
  check(file != nullptr, path);
  try {
    if (fs::is_regular_file(earlier)) fs::permissions(draft, earlier.permissions());
    check(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size(), path);
    check(std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0, path);
    check(std::fclose(file.release()) == 0, path);
    check(std::rename(draft.c_str(), target.c_str()) == 0, path);
  } catch (...) {
    std::remove(draft.c_str());
    throw;
  }
}

}  // namespace sapwood
