// What the emulated GPU has been asked to do. Tests look up the function in the library by name.
#pragma once

#include <cstdint>

namespace emulation {

struct Counts {
  int64_t launches;
  int64_t waits;  // calls that block until the stream is empty, and find work on it
  int64_t uploads, pageable_uploads, downloads;
  int64_t bytes_uploaded, bytes_downloaded;
  int64_t allocations;
  int64_t bytes_in_use, peak_bytes;
};

}  // namespace emulation

// Gives the counts since the last call, and starts them again.
extern "C" [[gnu::visibility("default")]] void sapwood_take_counts(emulation::Counts* counts);

// Whether a kernel at this address was launched since the counts were last started.
extern "C" [[gnu::visibility("default")]] bool sapwood_has_launched(void (*kernel)());
