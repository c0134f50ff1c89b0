#include "train/near_copies.hpp"

#include <numeric>

#include "base/radix_sort.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kLeafRows = 32, kTrees = 3;
constexpr uint32_t kTimesNearer = 4;   // than the mean distance to the rows of the leaf
constexpr double kLeastCopies = 0.02;  // as a share of the rows
constexpr double kLeastExplained = 0.05, kLeastCorrelation = 0.6;

// Where a target is smooth, all near rows are alike. Those that are not copies may have only this
// share of the copies' correlation.
constexpr double kMostShared = 0.5;

// Each row's quantiles, padded with zeros so that a distance is a few whole vectors.
struct Points {
  size_t rows, columns, stride;
  std::vector<uint8_t> values;

  const uint8_t* at(RowId row) const { return &values[row * stride]; }

  uint32_t distance(RowId a, RowId b) const {
    const uint8_t *first = at(a), *second = at(b);
    int sum = 0;
    for (size_t i = 0; i < stride; ++i) sum += std::abs(first[i] - second[i]);
    return static_cast<uint32_t>(sum);
  }
};

Points points_of(const ResidualTable& table, bool shuffles) {
  const size_t width = table.columns.size(), stride = round_up(width, 16);
  Points points{table.rows, width, stride, std::vector<uint8_t>(table.rows * stride)};
  for (size_t place = 0; place < width; ++place) {
    const SampleColumn& column = table.columns[place];
    const std::vector<RowId> order = shuffles
                                         ? permutation(table.rows, {mix(table.key.state + place)})
                                         : selected_rows({}, table.rows);
    for (size_t row = 0; row < table.rows; ++row)
      points.values[row * stride + place] = column.ranks[column.bins[order[row]]];
  }
  return points;
}

struct Neighbour {
  uint32_t distance = kNone;
  RowId row = kNone;

  auto operator<=>(const Neighbour&) const = default;
};

struct Neighbours {
  Neighbour copy;   // the nearest row, if it is near enough
  Neighbour other;  // the nearest row that is not
};

void link_within_leaf(const Points& points, std::span<const RowId> rows,
                      std::span<Neighbours> links) {
  uint32_t distances[kLeafRows][kLeafRows], totals[kLeafRows] = {};
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      distances[i][j] = distances[j][i] = points.distance(rows[i], rows[j]);
      totals[i] += distances[i][j], totals[j] += distances[i][j];
    }
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    Neighbours& own = links[rows[i]];
    for (size_t j = 0; j < rows.size(); ++j) {
      if (j == i) continue;
      const bool is_copy = distances[i][j] * kTimesNearer * (rows.size() - 1) <= totals[i];
      Neighbour& nearest = is_copy ? own.copy : own.other;
      nearest = std::min(nearest, {distances[i][j], rows[j]});
    }
  }
}

// Halves the rows by the sum of a few random columns. Ties go by the row, so that any
// nth_element gives the same halves.
void link_within(const Points& points, std::span<RowId> rows, RandomKey key,
                 std::span<Neighbours> links) {
  if (rows.size() <= kLeafRows) return link_within_leaf(points, rows, links);
  constexpr uint32_t kTerms = 3;
  uint32_t columns[kTerms];
  for (uint32_t i = 0; i < kTerms; ++i) columns[i] = key.draw_below(i, points.columns);
  std::vector<uint64_t> keyed;
  keyed.reserve(rows.size());
  for (const RowId row : rows) {
    uint64_t sum = 0;
    for (const uint32_t column : columns) sum += points.at(row)[column];
    keyed.push_back(sum << 32 | row);
  }
  const size_t half = rows.size() / 2;
  std::ranges::nth_element(keyed, keyed.begin() + ptrdiff_t(half));
  std::ranges::transform(keyed, rows.begin(), [](uint64_t each) { return RowId(each); });
  link_within(points, rows.first(half), {mix(key.state + 1)}, links);
  link_within(points, rows.subspan(half), {mix(key.state + 2)}, links);
}

struct Copies {
  RowNumbers groups;
  std::vector<RowId> others = {};  // by row with a copy: a near row that is none, or else kNone

  size_t count() const { return groups.of_row.size() - groups.count; }
};

// Equal rows share a group, and each distinct row joins that of its nearest copy.
Copies copies_among(Context& context, const Points& points, RandomKey key) {
  std::vector<uint64_t> hashes(points.rows);
  for (RowId row = 0; row < points.rows; ++row) {
    for (size_t i = 0; i < points.stride; i += sizeof(uint64_t))
      hashes[row] = mix(hashes[row] +
                        Strided{reinterpret_cast<const char*>(points.at(row)), 1}.at<uint64_t>(i));
  }
  const RowNumbers equal = number_distinct(hashes);
  std::vector<RowId> distinct;
  for (RowId row = 0; row < points.rows; ++row) {
    if (equal.of_row[row] == distinct.size()) distinct.push_back(row);
  }
  std::vector links(kTrees, std::vector<Neighbours>(points.rows));
  context.parallel_for(kTrees, kTrees * points.rows * 300, [&](size_t tree, size_t) {
    std::vector<RowId> rows = distinct;
    link_within(points, rows, {mix(key.state ^ tree)}, links[tree]);
  });

  std::vector<uint32_t> parents(equal.count);  // a union-find forest
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](RowId row) {
    uint32_t node = equal.of_row[row];
    while (parents[node] != node) node = parents[node] = parents[parents[node]];
    return node;
  };
  for (const RowId row : distinct) {
    Neighbour nearest;
    for (const std::vector<Neighbours>& found : links) nearest = std::min(nearest, found[row].copy);
    if (nearest.row == kNone) continue;
    const uint32_t root = root_of(nearest.row);
    parents[root_of(row)] = root;
  }
  for (RowId row = 0; row < points.rows; ++row) hashes[row] = mix(root_of(row));
  Copies copies{number_distinct(hashes)};

  const std::vector<uint32_t>& group_of = copies.groups.of_row;
  std::vector<uint32_t> sizes(copies.groups.count);
  for (const uint32_t group : group_of) ++sizes[group];
  for (RowId row = 0; row < points.rows; ++row) {
    Neighbour nearest;
    for (const std::vector<Neighbours>& found : links) {
      const Neighbour other = found[distinct[equal.of_row[row]]].other;
      if (other.row != kNone && group_of[other.row] != group_of[row])
        nearest = std::min(nearest, other);
    }
    copies.others.push_back(sizes[group_of[row]] > 1 ? nearest.row : kNone);
  }
  return copies;
}

bool share_residuals(const ResidualTable& table, const Copies& copies) {
  if (double(copies.count()) < kLeastCopies * double(table.rows) || copies.groups.count < 10)
    return false;
  const Dependence within = table.dependence(copies.groups);
  double covariance = 0, variance = 0;
  for (const std::vector<double>& output : table.residuals) {
    for (size_t row = 0; row < copies.others.size(); ++row) {
      if (copies.others[row] == kNone) continue;
      covariance += output[row] * output[copies.others[row]], variance += output[row] * output[row];
    }
  }
  return within.explained >= kLeastExplained && within.correlation >= kLeastCorrelation &&
         covariance <= kMostShared * within.correlation * variance;
}

}  // namespace

std::optional<RowNumbers> find_near_copies(Context& context, const ResidualTable& table,
                                           const BinTable& bins) {
  if (table.columns.empty()) return {};
  Copies copies = copies_among(context, points_of(table, false), table.key);
  if (share_residuals(table, copies) &&
      copies.count() > 3 * copies_among(context, points_of(table, true), table.key).count()) {
    return std::move(copies.groups);
  }
  if (bins.binning().columns.size() <= kMostSearchedColumns) return {};
  copies = {number_distinct(row_hashes(bins))};
  if (!share_residuals(table, copies)) return {};
  return std::move(copies.groups);
}

}  // namespace sapwood::train
