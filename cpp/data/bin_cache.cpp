#include "data/bin_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "base/random.hpp"

namespace sapwood {
namespace {

namespace fs = std::filesystem;

void check(bool succeeded, const fs::path& folder) {
  if (!succeeded) throw fs::filesystem_error("", folder, {errno, std::generic_category()});
}

// A Fletcher checksum over four lanes of 64-bit words, fast enough to keep up with the page cache.
uint64_t checksum_of(std::span<const uint8_t> bytes) {
  using Words = uint64_t __attribute__((vector_size(16)));
  Words sums[2] = {}, weighted[2] = {};
  const auto add = [&](size_t first, size_t count) {
    Words words[2] = {};
    if (count > 0) std::memcpy(words, bytes.data() + first, count);
    for (size_t k = 0; k < 2; ++k) weighted[k] += sums[k] += words[k] ^ words[k] >> 32;
  };
  constexpr size_t kStep = sizeof sums;
  for (size_t step = 0; step < bytes.size() / kStep; ++step) add(step * kStep, kStep);
  add(bytes.size() / kStep * kStep, bytes.size() % kStep);
  uint64_t all = 0;
  for (const Words each : {sums[0], sums[1], weighted[0], weighted[1]})
    all = mix(mix(all + each[0]) + each[1]);
  return all;
}

// Calls pread or pwrite until all is done or the file ends, and returns the bytes moved.
template <class Call, class Byte>
size_t transfer(Call call, int descriptor, std::span<Byte> bytes, uint64_t offset,
                const fs::path& folder) {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t moved =
        call(descriptor, bytes.data() + done, bytes.size() - done, off_t(offset + done));
    if (moved == 0) break;
    check(moved > 0 || errno == EINTR, folder);
    if (moved > 0) done += static_cast<size_t>(moved);
  }
  return done;
}

}  // namespace

BinCache::File::File(fs::path where) : folder(std::move(where)) {
  std::string name = folder / ".sapwood-cache-XXXXXX";
  check((descriptor = mkostemp(name.data(), O_CLOEXEC)) >= 0, folder);
  unlink(name.c_str());
}

BinCache::File::~File() { close(descriptor); }

BinCache::BinCache(const CacheOptions& options, size_t chunks) : chunks_(chunks) {
  for (const fs::path& folder : options.folders) files_.emplace_back(folder);
}

void BinCache::write(size_t chunk, const uint8_t* bins, size_t rows, bool wide) {
  std::vector<uint8_t> packed;
  const Packing packing = pack_bins(bins, rows, wide, packed);
  File& file = files_[chunk % files_.size()];
  const uint64_t offset = file.size.fetch_add(packed.size());
  transfer(pwrite, file.descriptor, std::span(packed), offset, file.folder);
  chunks_[chunk] = {offset, checksum_of(packed), static_cast<uint32_t>(packed.size()), packing};
}

void BinCache::read(size_t chunk, uint8_t* bins, size_t rows, bool wide) const {
  const auto [offset, checksum, bytes, packing] = chunks_[chunk];
  const File& file = files_[chunk % files_.size()];
  std::vector<uint8_t> scratch(packing.is_plain(wide) ? 0 : bytes);
  const std::span packed(packing.is_plain(wide) ? bins : scratch.data(), bytes);
  if (transfer(pread, file.descriptor, packed, offset, file.folder) != bytes ||
      checksum_of(packed) != checksum) {
    fail("a block of the cache in '", file.folder.string(),
         "' is damaged. Check that disk, and make the Dataset again.");
  }
  if (!packing.is_plain(wide)) unpack_bins(packing, packed, rows, wide, bins);
}

}  // namespace sapwood
