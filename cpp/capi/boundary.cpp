#include "capi/boundary.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <filesystem>

#include "base/cpu_count.hpp"

namespace sapwood::capi {
namespace {

// The buffer has a fixed size, so that running out of memory can be reported too.
thread_local char last_error[kErrorBytes];

template <class... Parts>
sapwood_status report(sapwood_status status, const char* format, Parts... parts) {
  std::snprintf(last_error, sizeof last_error, format, parts...);
  return status;
}

bool is_utf8(std::string_view bytes) {
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};  // by length; below is overlong
  while (!bytes.empty()) {
    const auto lead = static_cast<uint8_t>(bytes[0]);
    const auto length = static_cast<size_t>(std::countl_one(lead));
    if (length == 1 || length > std::min<size_t>(bytes.size(), 4)) return false;
    uint32_t point = lead & (0x7fu >> length);
    for (size_t i = 1; i < length; ++i) {
      if ((bytes[i] & 0xc0) != 0x80) return false;
      point = point << 6 | (bytes[i] & 0x3f);
    }
    if (point < kLeast[length] || point > 0x10ffff || point >> 11 == 0xd800 >> 11) return false;
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return true;
}

}  // namespace

sapwood_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const InvalidInput& error) {
    return report(SAPWOOD_INVALID_INPUT, "%s", error.what());
  } catch (const OutOfMemory& error) {
    return report(SAPWOOD_OUT_OF_MEMORY, "%s", error.what());
  } catch (const std::bad_alloc&) {
    return report(SAPWOOD_OUT_OF_MEMORY, "%s", "there is not enough memory.");
  } catch (const std::filesystem::filesystem_error& error) {
    return report(SAPWOOD_FILE_ERROR, "%s", error.what());
  } catch (const Cancelled& error) {
    return report(SAPWOOD_CANCELLED, "%s", error.what());
  } catch (const Failure& error) {
    return report(error.status, "%s", error.what());
  } catch (const std::exception& error) {
    return report(SAPWOOD_INTERNAL_ERROR, "an unexpected error: %s", error.what());
  } catch (...) {
    return report(SAPWOOD_INTERNAL_ERROR, "%s", "an unexpected error of an unknown type.");
  }
}

size_t checked_product(size_t count, size_t each, const char* what) {
  constexpr size_t kMost = PTRDIFF_MAX / sizeof(double);
  if (each > 0 && count > kMost / each)
    fail(what, " would have ", count, " times ", each, " numbers, which no memory holds.");
  return count * each;
}

Context::Options on_threads(size_t threads) {
  if (threads > kMaxThreads) {
    fail("threads is ", threads, ". Give from 1 to ", kMaxThreads, ", or 0 for all usable cores.");
  }
  return {.threads = threads > 0 ? threads : usable_cores()};
}

void require_utf8(std::string_view value, std::string_view what) {
  if (!is_utf8(value)) fail(what, " is not UTF-8. Convert it first.");
}

}  // namespace sapwood::capi

const char* sapwood_last_error() { return sapwood::capi::last_error; }

const char* sapwood_version() { return SAPWOOD_VERSION; }
