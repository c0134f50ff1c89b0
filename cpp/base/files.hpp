// Whole files. Failures throw std::filesystem::filesystem_error.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/types.hpp"

namespace sapwood {

// The file's first `limit` bytes, or all of them if it is shorter.
std::string read_file(const std::filesystem::path& path, size_t limit);

// Replaces the file in one step, so a failure or a crash leaves the earlier one whole.
void write_file_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace sapwood
