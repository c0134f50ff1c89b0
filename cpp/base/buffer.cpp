#include "base/buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "base/error.hpp"

namespace sapwood {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr size_t kHugePage = size_t{2} << 20;

// AddressSanitizer cannot see past the end of a mapping, so its builds use the heap throughout.
#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
constexpr size_t kMinMapped = ~size_t{0};
#else
constexpr size_t kMinMapped = kHugePage;
#endif

size_t page_bytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

uint64_t megabytes(double bytes) { return static_cast<uint64_t>(bytes / 1e6); }

void* map_huge_pages(size_t bytes) {
  const size_t kept = round_up(bytes, page_bytes());
  void* mapped =
      mmap(nullptr, kept + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    throw OutOfMemory(text("could not allocate ", megabytes(static_cast<double>(bytes)), " MB."));
  }
  const auto address = reinterpret_cast<uintptr_t>(mapped);
  const size_t lead = round_up(address, kHugePage) - address;
  char* start = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(start + kept, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(start, kept, MADV_HUGEPAGE);
#endif
  return start;
}

}  // namespace

void require_memory(double bytes, std::string_view what) {
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(page_bytes());
  if (installed > 0 && bytes > installed) {
    throw OutOfMemory(text(what, " would take ", megabytes(bytes), " MB, and this machine has ",
                           megabytes(installed), " MB."));
  }
}

void* allocate_zeroed(size_t bytes) {
  if (bytes >= kMinMapped) return map_huge_pages(bytes);
  return std::memset(::operator new(bytes, kCacheLine), 0, bytes);
}

void release_zeroed(void* memory, size_t bytes) noexcept {
  if (bytes >= kMinMapped) {
    munmap(memory, bytes);
  } else {
    ::operator delete(memory, kCacheLine);
  }
}

}  // namespace sapwood
