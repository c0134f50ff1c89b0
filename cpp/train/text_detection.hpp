// Tells a column of free text from a column of labels or codes, by the shape of its distinct values
// and by how often they repeat. docs/input.md has the rules.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/types.hpp"

namespace sapwood::train {

// The levels are distinct and sorted. `counts` has the rows of each.
bool is_free_text(std::span<const std::string> levels, std::span<const int64_t> counts);

// If these distinct levels make a column free text whatever else it holds, this keeps only enough
// of them to show that, and returns true. So a large corpus is never held whole.
bool keep_proof_of_free_text(std::vector<std::string>& levels);

}  // namespace sapwood::train
