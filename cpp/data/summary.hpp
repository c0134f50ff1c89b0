// A one-pass, mergeable sample of a numeric column, from which its cuts are chosen. Its memory is
// bounded, and it does not depend on the order of the rows.
//
// It keeps two samples. One is of rows, chosen by hashed row number, and gives the quantiles. The
// other is of distinct values, chosen by hashed value, so a rare value is as likely to be in it as
// a common one. While a column has few distinct values that sample holds them all, with counts.
#pragma once

#include <span>
#include <vector>

#include "base/bytes.hpp"

namespace sapwood {

struct KeyCount {
  uint64_t key = 0;
  uint64_t count = 0;
};

struct ValueSample {
  std::vector<uint64_t> rows;  // the keys of the sampled rows, in any order
  // The keys that hash to at most 2^k - 1, for the largest k that leaves kMaxDistinct or fewer.
  std::vector<KeyCount> distinct;
  bool complete = true;  // whether `distinct` has every value (k is 64)
  uint64_t least = ~uint64_t{0};
  uint64_t greatest = 0;
  bool has_missing = false;
  KeyCount repeated = {};  // sampled rows not in `rows`: a sparse column's zeros
};

// Ascending distinct keys with relative frequencies. The two extremes are always among them.
std::vector<KeyCount> count_keys(ValueSample sample);

class ValueSummary {
 public:
  static constexpr size_t kMaxDistinct = 1024;

  // Reserves memory for a sample of about this many rows.
  void expect(size_t rows) { row_sample_.reserve(rows + rows / 32 + kMaxDistinct + 2); }

  // Adds a run of rows, as read_keys gives them. `sampled` lists those in the sample of rows.
  void add(std::span<const uint64_t> keys, const uint8_t* present,
           std::span<const uint32_t> sampled);

  // Adds rows that all have `key`, the same in every call. `sampled` of them are in the row sample.
  void add_repeated(uint64_t key, uint64_t rows, uint64_t sampled);

  // `merge` adds a summary of other rows, which `write` serialised.
  void write(ByteWriter& out) const;
  void merge(ByteReader& in);

  ValueSample finish();

 private:
  void count(uint64_t key, uint64_t hash, uint64_t times);
  void make_room();
  void rehash(size_t slots);

  std::vector<uint64_t> row_sample_;
  std::vector<KeyCount> slots_ = std::vector<KeyCount>(16);  // open addressing, a quarter full
  KeyCount repeated_;
  size_t distinct_ = 0;
  uint64_t largest_hash_ = ~uint64_t{0};  // a value that hashes above this is not sampled
  uint64_t least_ = ~uint64_t{0};
  uint64_t greatest_ = 0;
  bool has_missing_ = false;
};

}  // namespace sapwood
