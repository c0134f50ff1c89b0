#include "train/row_order.hpp"

#include <cmath>

namespace sapwood::train {
namespace {

constexpr size_t kLeastPeriods = 5, kLeastSortedValues = 10;
constexpr double kLeastExplained = 0.01, kLeastExplainedByNeighbours = 0.05;
constexpr double kMostLasting = 0.6;
constexpr double kLongestTrend = 20 * 365 * 864e11;  // in nanoseconds
constexpr double kLeastDrifting = 3;                 // columns
constexpr double kDrift = 0.8;                 // the columns' mean autocorrelation in a series
constexpr double kLeastAutocorrelation = 0.3;  // of some column, or no tree could find a neighbour

struct Steps {
  double up = 0, down = 0;

  // A table may be sorted in several parts, such as each customer's rows by date.
  bool are_mostly_one_way(double share) const {
    return up + down >= 30 ? std::max(up, down) >= share * (up + down) : std::min(up, down) == 0;
  }
};

template <class Values>
Steps steps_in(const Values& values) {
  Steps steps;
  for (size_t row = 1; row < values.size(); ++row)
    steps.up += values[row] > values[row - 1], steps.down += values[row] < values[row - 1];
  return steps;
}

double explained_by(const Residuals& table, const RowNumbers& periods) {
  const double explained = table.dependence(periods).explained;
  return explained * double(table.rows) > 20 ? explained : 0;
}

// Of several columns of dates, the one that the rows follow most closely, or else the one that
// explains most.
std::optional<RowOrder> order_by_dates(const ResidualTable& table) {
  std::optional<RowOrder> best;
  double best_score = 0;
  for (const SampleColumn& column : table.columns) {
    const auto missing = size_t(std::ranges::count(column.bins, kMissingBin));
    if (!column.is_date || column.distinct < kLeastPeriods || 10 * missing > table.rows) continue;
    const auto periods = [&](uint32_t width) {
      RowNumbers numbers{{}, 256};
      for (const BinId bin : column.bins) numbers.of_row.push_back(column.ranks[bin] / width);
      return numbers;
    };
    const RowNumbers finest = periods(1);
    const double explained =
        std::max(explained_by(table, finest), explained_by(table, periods(16)));
    const Steps steps = steps_in(column.bins);
    const bool is_sorted = steps.are_mostly_one_way(0.75);
    // The errors that days share soon fade, while a trend lasts. So does the effect of a date of
    // birth, but those dates spread over decades.
    const double lasting = table.correlation_across(finest, periods(8));
    const bool is_trend =
        !is_sorted && lasting > kMostLasting * table.dependence(finest).correlation;
    if (is_trend && column.span > kLongestTrend) continue;
    const double score =
        is_sorted ? 1 + std::max(steps.up, steps.down) / (steps.up + steps.down) : explained;
    if (score <= std::max(best_score, 2 * kLeastExplained)) continue;
    const bool is_sure = is_sorted && explained >= kLeastExplained;
    best = {is_sure    ? OrderKind::kSortedDates
            : is_trend ? OrderKind::kTrend
                       : OrderKind::kDates,
            column.feature, explained};
    best_score = score;
  }
  return best;
}

// The first of the columns that the rows ascend by, such as year, month and day, if together they
// take enough values.
const SampleColumn* leading_sort_column(const ResidualTable& table) {
  std::vector<uint8_t> starts_run(table.rows);
  const SampleColumn* leading = nullptr;
  for (size_t runs = 1; runs < kLeastSortedValues;) {
    const auto ascends_within_runs = [&](const SampleColumn& column) {
      size_t rises = 0;
      for (size_t row = 1; row < table.rows && column.is_ordered; ++row) {
        if (starts_run[row]) continue;
        if (column.bins[row] < column.bins[row - 1]) return false;
        rises += column.bins[row] > column.bins[row - 1];
      }
      return rises > 0;
    };
    const auto next = std::ranges::find_if(table.columns, ascends_within_runs);
    if (next == table.columns.end()) return nullptr;
    if (!leading) leading = &*next;
    for (size_t row = 1; row < table.rows; ++row) {
      if (!starts_run[row] && next->bins[row] != next->bins[row - 1]) starts_run[row] = 1, ++runs;
    }
  }
  return leading;
}

double autocorrelation(const SampleColumn& column) {
  double sum = 0, squares = 0, products = 0;
  for (size_t row = 1; row < column.bins.size(); ++row) {
    const double own = column.ranks[column.bins[row]];
    sum += own, squares += own * own, products += own * column.ranks[column.bins[row - 1]];
  }
  const double centre = sum * sum / double(column.bins.size() - 1);
  return squares > centre ? (products - centre) / (squares - centre) : 0;
}

// What runs of consecutive rows explain, at the best of a few lengths. Of an entity's consecutive
// rows only the first counts.
double explained_by_neighbours(const ResidualTable& table, const RowNumbers* entities) {
  Residuals firsts = table;
  if (entities) {
    for (std::vector<double>& output : firsts.residuals) {
      firsts.rows = 1;
      for (size_t row = 1; row < table.rows; ++row) {
        if (entities->of_row[row] != entities->of_row[row - 1]) output[firsts.rows++] = output[row];
      }
      output.resize(firsts.rows);
    }
  }
  double explained = 0;
  for (uint32_t length = 4; length * 20 <= firsts.rows; length *= 8) {
    RowNumbers runs{{}, ceil_div(firsts.rows, length)};
    for (RowId row = 0; row < firsts.rows; ++row) runs.of_row.push_back(row / length);
    explained = std::max(explained, explained_by(firsts, runs));
  }
  return explained;
}

}  // namespace

void RowOrder::record(Parameters& findings) const {
  findings["time"] = std::string(follows_dates() ? "column" : "row order");
  if (column != kNone) findings["time_column"] = int64_t{column};
}

std::optional<RowOrder> find_row_order(const ResidualTable& table, const TrainingSet& sample,
                                       const RowNumbers* entities) {
  if (const std::optional<RowOrder> by_dates = order_by_dates(table)) return by_dates;

  // Rows that are sorted by their target have correlated residuals too.
  const Steps steps = steps_in(sample.targets[0].values);
  if (steps.up + steps.down < 30 || steps.are_mostly_one_way(0.9)) return {};
  const double explained = explained_by_neighbours(table, entities);
  if (explained < kLeastExplained || table.columns.empty()) return {};

  // A time counts in whole units. Rows that are sorted by a measurement, as on a grid, are a series
  // only if several other columns drift along it.
  const SampleColumn* sorted_by = leading_sort_column(table);
  double sum = 0, others = 0, greatest = 0;
  for (const SampleColumn& column : table.columns) {
    if (&column == sorted_by) continue;
    const double own = autocorrelation(column);
    sum += own, ++others, greatest = std::max(greatest, own);
  }
  const bool drifts = others >= (sorted_by ? kLeastDrifting : 1) && sum >= kDrift * others;
  if (drifts || (sorted_by && sorted_by->is_whole))
    return RowOrder{OrderKind::kSeries, sorted_by ? sorted_by->feature : kNone, explained};
  if (sorted_by) return {};
  if (explained < kLeastExplainedByNeighbours || greatest < kLeastAutocorrelation) return {};
  return RowOrder{OrderKind::kNeighbours, kNone, explained};
}

}  // namespace sapwood::train
