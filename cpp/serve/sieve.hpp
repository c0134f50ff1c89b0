// A quicker way through a model's swept trees, when they make the same tests many times over.
//
// Each distinct test is made once for a block, which gives the set of the rows that pass it, a bit
// a row. A split then divides its node's set with two instructions, for the whole block. The
// leaves' sets give the labels that a sweep would.
#pragma once

#include <span>
#include <vector>

#include "serve/sweep.hpp"

namespace sapwood {

// Row r is bit r / 32 of byte r % 32.
struct RowBits {
  uint8_t bytes[kPlaneRows / 8];
};

// The root has set 0, and the children of step i have sets 2i + 1 and 2i + 2.
struct SieveStep {
  uint16_t test;
  uint16_t set;
};

struct SievedTree {
  static constexpr uint16_t kEmptySet = 2 * kMaxSweptLeaves - 1;
  static constexpr size_t kLabelsAtOnce = 8;

  std::vector<SieveStep> steps;        // none if a sweep is quicker
  std::vector<uint16_t> set_of_label;  // padded to a multiple of kLabelsAtOnce
};

struct Sieve {
  static constexpr size_t kMostComparedTests = 6;  // of one plane; more are made from tables

  std::vector<PlaneTest> tests;   // in order of plane and mask
  std::vector<SievedTree> trees;  // none if sweeping them all is quicker
};

Sieve make_sieve(std::span<const std::span<const SweepStep>> trees);

struct SieveKernels {
  void (*make_tests)(const PlaneTest* tests, size_t count, const std::int8_t* planes,
                     RowBits* passed);
  void (*sift)(const SieveStep* steps, size_t count, const uint16_t* set_of_label,
               const RowBits* passed, uint8_t* labels);

  template <Isa>
  static SieveKernels compiled();
};

}  // namespace sapwood
