#include "base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <utility>

#include "base/error.hpp"

namespace sapwood {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

constexpr size_t kMaxAtOnce = size_t{1} << 30;  // some systems refuse to write 2 GB in one call

[[noreturn]] void refuse(const fs::path& path, int code) {
  throw fs::filesystem_error("", path, {code, std::generic_category()});
}

void check(bool succeeded, const fs::path& path) {
  if (!succeeded) refuse(path, errno);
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

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  if (path_.empty()) refuse(path_, ENOENT);
  const fs::file_status earlier = fs::status(path_);  // throws on a loop of links
  if (fs::is_directory(earlier)) refuse(path_, EISDIR);
  if (fs::exists(earlier)) {
    if (!fs::is_regular_file(earlier)) {
      fail("'", path_.string(), "' is not a regular file, so it cannot be replaced.");
    }
    // Renaming would replace even a write-protected file.
    check(faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) == 0, path_);
  }
  // Follow symbolic links, even dangling ones, so that the link itself is not replaced.
  target_ = fs::absolute(path_);
  while (fs::is_symlink(target_)) target_ = target_.parent_path() / fs::read_symlink(target_);

  fs::path temporary = target_.parent_path() / text(".sapwood-", std::random_device()(), ".tmp");
  // The umask applies to a new file. A replacement is never more permissive than the old file.
  const auto mode = fs::exists(earlier) ? static_cast<mode_t>(earlier.permissions()) : mode_t{0666};
  descriptor_ = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  check(descriptor_ >= 0, path_);
  temporary_ = std::move(temporary);
  std::error_code unsupported;  // some file systems have no permissions
  if (fs::exists(earlier)) fs::permissions(temporary_, earlier.permissions(), unsupported);
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), std::min(bytes.size(), kMaxAtOnce));
    check(written >= 0 || errno == EINTR, path_);
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void AtomicFile::commit() {
  check(fsync(descriptor_) == 0, path_);
  check(close(std::exchange(descriptor_, -1)) == 0, path_);
  check(std::rename(temporary_.c_str(), target_.c_str()) == 0, path_);
  temporary_.clear();
}

void AtomicFile::discard() noexcept {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (!temporary_.empty()) std::remove(temporary_.c_str());
  temporary_.clear();
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace sapwood
