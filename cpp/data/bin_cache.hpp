// A binned table's blocks on disk, a column of a block at a time.
//
// The files have no names, so the system takes them back however the process ends, and nothing
// else in their folders is touched. Every read is checked against a sum that stays in memory.
#pragma once

#include <atomic>
#include <deque>
#include <filesystem>

#include "data/bin_packing.hpp"

namespace sapwood {

struct CacheOptions {
  std::vector<std::filesystem::path> folders;  // none for a table in memory
  // In bytes, for all that does not grow with the rows. A quarter each goes to the blocks in use,
  // to those being fetched, to histograms, and to the threads' own room.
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

  std::deque<File> files_;  // chunks take them by turns
  std::vector<Chunk> chunks_;
};

}  // namespace sapwood
