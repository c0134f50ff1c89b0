// Quantized gradients, and plain arithmetic on them to check the kernels against.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "kernels/cells.hpp"
#include "kernels/gain.hpp"

namespace sapwood::test {

inline constexpr CellFormat kCellFormats[] = {CellFormat::kNarrow, CellFormat::kUnitHessian,
                                              CellFormat::kWide};

inline Buffer<uint64_t> packed(CellFormat format, std::span<const Sums> rows) {
  const auto put = format == CellFormat::kNarrow ? pack<CellFormat::kNarrow>
                   : format == CellFormat::kWide ? pack<CellFormat::kWide>
                                                 : pack<CellFormat::kUnitHessian>;
  Buffer<uint64_t> cells(rows.size() * words_in(format));
  for (size_t i = 0; i < rows.size(); ++i) put(rows[i], &cells[i * words_in(format)]);
  return cells;
}

// A histogram that owns its totals.
class PlainHistogram {
 public:
  explicit PlainHistogram(size_t bins) : totals_(3 * round_up(bins, Histogram::kBinMultiple)) {}

  std::vector<int64_t>& totals() { return totals_; }
  Histogram view() { return {totals_.data(), totals_.size() / 3}; }

  void cumulate() {
    for (size_t bin = 1; bin < view().bins; ++bin) view().add(bin, view().at(bin - 1));
  }

 private:
  std::vector<int64_t> totals_;
};

inline double plain_score(Sums node, const SplitRules& rules) {
  const double g = std::max(std::abs(static_cast<double>(node.g)) - rules.l1, 0.0);
  return g * g / (static_cast<double>(node.h) + rules.l2);
}

// 0 if the rules forbid the split.
inline double plain_score(Sums left, Sums right, const SplitRules& rules) {
  for (const Sums side : {left, right}) {
    if (double(side.rows) < rules.min_rows || double(side.h) < rules.min_hessian) return 0;
  }
  return plain_score(left, rules) + plain_score(right, rules);
}

}  // namespace sapwood::test
