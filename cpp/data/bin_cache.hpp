// Disk storage for out-of-core training. A chunk holds one column of one block of a BinTable.
//
// The files are unlinked once opened, so the system reclaims them however the process ends, and
// nothing else in their folders is touched. Every read is verified against an in-memory checksum.
#pragma once

#include <atomic>
#include <deque>
#include <filesystem>

#include "data/bin_packing.hpp"

namespace sapwood {

struct CacheOptions {
  std::vector<std::filesystem::path> folders;  // none for a table in memory
  // The budget in bytes for everything that does not grow with the rows. A quarter each goes to the
  // blocks in use, the blocks being prefetched, the histogram pool, and scratch buffers.
  size_t memory = 0;

  size_t quarter() const { return memory / 4; }
};

// Threads may read and write different chunks at once. Failures of the disk throw filesystem_error.
class BinCache {
 public:
  BinCache(const CacheOptions& options, size_t chunks);

  void write(size_t chunk, const uint8_t* bins, size_t rows, bool wide);
  void read(size_t chunk, uint8_t* bins, size_t rows, bool wide) const;

 private:
  struct File {
    explicit File(std::filesystem::path where);
    ~File();

    const std::filesystem::path folder;
    int descriptor;
    std::atomic<uint64_t> size = 0;
  };

  struct Chunk {
    uint64_t offset, checksum;
    uint32_t bytes;
    Packing packing;
  };

  std::deque<File> files_;  // chunks are spread over them round-robin
  std::vector<Chunk> chunks_;
};

}  // namespace sapwood
