#include "data/fingerprints.hpp"

#include "base/maths.hpp"
#include "base/random.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 256;

// Fingerprints are compared within one process, so the hash need not be portable.
void hash_texts(const ColumnView& column, Range rows, double* values) {
  std::string_view texts[kRunRows];
  read_texts(column, rows, texts);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (texts[i].data()) values[i] = double(std::hash<std::string_view>()(texts[i]));
  }
}

}  // namespace

std::vector<uint64_t> column_fingerprints(Context& context, const TableView& batch,
                                          size_t first_row) {
  const size_t width = batch.columns.size(), stride = width + 8;  // a cache line apart
  std::vector<uint64_t> sums(context.threads() * stride);
  context.for_each_run(batch.rows, kRunRows, width, [&](Range rows, size_t thread) {
    uint64_t factors[kRunRows];
    double values[kRunRows];
    for (size_t i = 0; i < rows.size(); ++i) factors[i] = mix(first_row + rows.begin + i) | 1;
    for (size_t column = 0; column < width; ++column) {
      read_values(batch.columns[column], rows, 0, values);
      if (batch.columns[column].texts) hash_texts(batch.columns[column], rows, values);
      uint64_t sum = 0;
      for (size_t i = 0; i < rows.size(); ++i) {
        const auto bits = bits_as<uint64_t>(values[i]);
        sum += (bits ^ bits >> 32) * factors[i];
      }
      sums[thread * stride + column] += sum;
    }
  });
  for (size_t i = stride; i < sums.size(); ++i) sums[i % stride] += sums[i];
  sums.resize(width);
  return sums;
}

}  // namespace sapwood
