// Bitvector traversal: a faster replacement for masked traversal when many trees repeat the same
// tests. As in QuickScorer, tests are evaluated apart from the trees and combined with bitwise
// operations, but here a bitvector has a bit for each row, not for each leaf.
//
// Each distinct test is evaluated once for a block, giving the set of rows that pass it. A split
// then divides its node's set of rows with two instructions. The leaves' sets are converted to the
// slots that masked traversal would give.
#pragma once

#include <span>
#include <vector>

#include "serve/traversal.hpp"

namespace sapwood {

// Row r is bit r / 32 of byte r % 32.
struct RowBits {
  uint8_t bytes[kTraversalRows / 8];
};

// The root has set 0, and the children of step i have sets 2i + 1 and 2i + 2.
struct BitvectorSplit {
  uint16_t test;
  uint16_t set;
};

struct BitvectorTree {
  static constexpr uint16_t kEmptySet = 2 * kMaxMaskedLeaves - 1;
  static constexpr size_t kSlotsAtOnce = 8;

  std::vector<BitvectorSplit> steps;  // empty if masked traversal is faster
  std::vector<uint16_t> set_of_slot;  // padded to a multiple of kLabelsAtOnce
};

struct BitvectorModel {
  static constexpr size_t kMostComparedTests = 6;  // of one bin column; more use lookup tables

  std::vector<BinTest> tests;        // sorted by bin column and mask
  std::vector<BitvectorTree> trees;  // empty if masked traversal is faster for all
};

BitvectorModel make_bitvector_model(std::span<const std::span<const MaskedSplit>> trees);

struct BitvectorKernels {
  void (*make_tests)(const BinTest* tests, size_t count, const std::int8_t* bin_columns,
                     RowBits* passed);
  void (*traverse)(const BitvectorSplit* steps, size_t count, const uint16_t* set_of_slot,
                   const RowBits* passed, uint8_t* slots);

  template <Isa>
  static BitvectorKernels compiled();
};

}  // namespace sapwood
