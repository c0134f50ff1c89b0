#include "train/near_copies.hpp"

#include <numeric>

#include "base/radix_sort.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kLeafRows = 32, kTrees = 3;
constexpr uint32_t kTimesNearer = 4;   // than the mean distance to the rows of the leaf
constexpr double kLeastCopies = 0.02;  // as a share of the rows
constexpr double kLeastExplained = 0.05, kLeastCorrelation = 0.4;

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

void link_within_leaf(const Points& points, std::span<const RowId> rows,
                      std::span<Neighbour> links) {
  Neighbour nearest[kLeafRows];
  uint32_t totals[kLeafRows] = {};
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const uint32_t distance = points.distance(rows[i], rows[j]);
      totals[i] += distance, totals[j] += distance;
      nearest[i] = std::min(nearest[i], {distance, rows[j]});
      nearest[j] = std::min(nearest[j], {distance, rows[i]});
    }
  }
  for (size_t i = 0; i < rows.size() && rows.size() > 1; ++i) {
    if (nearest[i].distance * kTimesNearer * (rows.size() - 1) <= totals[i])
      links[rows[i]] = nearest[i];
  }
}

// Halves the rows by the sum of a few random columns. Ties go by the row, so that any
// nth_element gives the same halves.
void link_within(const Points& points, std::span<RowId> rows, RandomKey key,
                 std::span<Neighbour> links) {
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

// Equal rows share a group, and each distinct row joins that of its neighbour.
RowNumbers groups_of_copies(Context& context, const Points& points, RandomKey key) {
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
  std::vector<std::vector<Neighbour>> links(kTrees, std::vector<Neighbour>(points.rows));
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
    for (const std::vector<Neighbour>& found : links) nearest = std::min(nearest, found[row]);
    if (nearest.row == kNone) continue;
    const uint32_t root = root_of(nearest.row);
    parents[root_of(row)] = root;
  }
  for (RowId row = 0; row < points.rows; ++row) hashes[row] = mix(root_of(row));
  return number_distinct(hashes);
}

}  // namespace

std::optional<RowNumbers> find_near_copies(Context& context, const ResidualTable& table,
                                           const BinTable& bins) {
  const auto copies = [&](const RowNumbers& groups) { return table.rows - groups.count; };
  const auto share_residuals = [&](const RowNumbers& groups) {
    if (double(copies(groups)) < kLeastCopies * double(table.rows) || groups.count < 10)
      return false;
    const Dependence within = table.dependence(groups);
    return within.explained >= kLeastExplained && within.correlation >= kLeastCorrelation;
  };
  if (table.columns.empty()) return {};
  RowNumbers groups = groups_of_copies(context, points_of(table, false), table.key);
  if (share_residuals(groups) &&
      copies(groups) > 3 * copies(groups_of_copies(context, points_of(table, true), table.key))) {
    return groups;
  }
  if (bins.binning().columns.size() <= kMostSearchedColumns) return {};
  groups = number_distinct(row_hashes(bins));
  return share_residuals(groups) ? std::optional(std::move(groups)) : std::nullopt;
}

}  // namespace sapwood::train
