#include "train/leak_check.hpp"

#include <numeric>

#include "base/radix_sort.hpp"
#include "base/random.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kFirstTrees = 32, kFirstNodes = 64, kMaxSuspects = 4, kMaxTargets = 32;
constexpr size_t kSampleRows = 4000, kMinClassSample = 16;

// With fewer rows, or fewer that differ from the commonest target, chance could do as well.
constexpr size_t kMinRows = 30, kMinOtherRows = 10;

// The R squared that counts as almost perfect. For two even classes, 0.95 is 1.3% of rows wrong.
constexpr double kClassLeak = 0.95, kNumberLeak = 0.98;

// A column with few values may have a cell for each. Any other numeric column gets too few cells to
// memorise repeated rows: enough for a monotone copy of the target, or for two runs of each class.
constexpr size_t kFewValues = 32, kNumberCells = 16, kCellsPerClass = 2, kRowsPerCell = 3;

constexpr double kMinWeight = 1e-6;  // of the largest, so that sums survive taking rows out

// A row's target is a vector that has `value` at `output`: a class's indicator, or a rank.
struct Row {
  double x, weight, value;
  uint32_t output, group;
};

// The weighted sum of some rows' targets.
class Sums {
 public:
  explicit Sums(size_t outputs) : sums_(outputs) {}

  void add(const Row& row, int sign = 1) {
    const double change = sign * row.weight * row.value;
    squares_ += change * (2 * sums_[row.output] + change);
    sums_[row.output] += change;
    weight_ += sign * row.weight;
  }

  void add(std::span<const Row> rows, int sign = 1) {
    for (const Row& row : rows) add(row, sign);
  }

  // How much the mean lowers these rows' squared error.
  double explained() const { return squares_ / weight_; }

  // The weighted squared error of predicting the mean for these rows.
  double error(std::span<const Row> rows) const {
    double total = 0;
    for (const Row& row : rows) {
      const double cross = 2 * sums_[row.output] / weight_ * row.value;
      total += row.weight * std::max(explained() / weight_ - cross + row.value * row.value, 0.0);
    }
    return total;
  }

 private:
  std::vector<double> sums_;
  double squares_ = 0, weight_ = 0;
};

using Cell = std::span<Row>;

// The runs of rows that have the same key.
template <class Key>
std::vector<Cell> runs_of(Cell rows, const Key& key) {
  std::vector<Cell> runs;
  for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    while (end < rows.size() && key(rows[end]) == key(rows[begin])) ++end;
    runs.push_back(rows.subspan(begin, end - begin));
  }
  return runs;
}

struct Cut {
  Cell cell;
  size_t left_rows = 0;
  double gain = 0;
};

Cut best_cut(Cell cell, size_t outputs) {
  Sums left(outputs), right(outputs);
  right.add(cell);
  const double whole = right.explained();
  Cut best{cell};
  for (size_t i = 1; i < cell.size(); ++i) {
    left.add(cell[i - 1]), right.add(cell[i - 1], -1);
    if (cell[i - 1].x == cell[i].x) continue;
    const double gain = left.explained() + right.explained() - whole;
    if (gain > std::max(best.gain, 1e-9 * whole)) best = {cell, i, gain};
  }
  return best;
}

// The leaves of a tree that is grown best first on rows in ascending order.
std::vector<Cell> intervals_of(Cell rows, size_t outputs, size_t most) {
  std::vector<Cut> leaves{best_cut(rows, outputs)};
  while (leaves.size() < most) {
    Cut& best = *std::ranges::max_element(leaves, {}, &Cut::gain);
    if (best.left_rows == 0) break;
    const Cell right = best.cell.subspan(best.left_rows);
    best = best_cut(best.cell.first(best.left_rows), outputs);
    leaves.push_back(best_cut(right, outputs));
  }
  std::vector<Cell> cells;
  for (const Cut& leaf : leaves) cells.push_back(leaf.cell);
  return cells;
}

// Missing values have a cell of their own.
std::vector<Cell> cells_of(std::vector<Row>& rows, size_t outputs, bool has_order) {
  const auto key = [](const Row& row) { return std::isnan(row.x) ? 0 : order_key(row.x); };
  radix_sort(rows, key);
  std::vector<Cell> cells = runs_of(rows, key);
  if (!has_order) return cells;
  const size_t missing = std::isnan(rows[0].x) ? cells[0].size() : 0;
  size_t most = outputs > 1 ? kCellsPerClass * outputs : kNumberCells;
  if (cells.size() <= kFewValues) most = cells.size();
  cells = intervals_of(Cell(rows).subspan(missing), outputs,
                       std::min(most, rows.size() / kRowsPerCell));
  cells.push_back(Cell(rows).first(missing));
  return cells;
}

// A group that is alone in its cell is predicted by the mean of all the rows.
double held_out_r2(std::vector<Row> rows, size_t outputs, bool has_order) {
  Sums all(outputs);
  all.add(rows);
  const double constant_error = all.error(rows);
  const auto group_of = [](const Row& row) { return row.group; };
  double error = 0;
  for (const Cell cell : cells_of(rows, outputs, has_order)) {
    std::ranges::stable_sort(cell, {}, group_of);
    Sums rest(outputs);
    rest.add(cell);
    for (const Cell group : runs_of(cell, group_of)) {
      rest.add(group, -1);
      error += (group.size() < cell.size() ? rest : all).error(group);
      rest.add(group);
    }
  }
  return 1 - error / constant_error;
}

struct Sample {
  std::vector<RowId> own_rows;
  SharedArray<double> weights;  // these have the rows of all the workers
  SharedArray<uint32_t> groups;
  SharedArray<double> targets;  // by row and target
};

// Each class is sampled at a rate of its own, so that a rare one keeps its rows, and is weighted
// back to its share.
Sample draw_sample(Communicator& workers, const CodedTargets& all, size_t strata) {
  const auto stratum = [&](size_t row) { return strata > 1 ? size_t(all.values[row]) : 0; };
  std::vector<int64_t> counts(strata);
  for (size_t row = 0; row < all.rows(); ++row) ++counts[stratum(row)];
  workers.allreduce_sum(counts);
  const auto wanted = double(std::max(kSampleRows / strata, kMinClassSample));
  std::vector<double> rates;
  for (const int64_t count : counts) rates.push_back(wanted / std::max(double(count), wanted));

  const RandomKey key = random_key(0, Purpose::kLeakCheck);
  const size_t first_row = workers.exclusive_scan(all.rows()).before;
  std::vector<RowId> own;
  std::vector<double> weights, targets;
  std::vector<uint32_t> groups;
  for (size_t row = 0, count = all.rows(); row < count; ++row) {
    const double rate = rates[stratum(row)];
    if (key.draw(RowId(first_row + row)) * 0x1p-32 >= rate) continue;
    own.push_back(RowId(row));
    weights.push_back((all.weights.empty() ? 1 : all.weights[row]) / rate);
    groups.push_back(all.groups.empty() ? RowId(first_row + row) : all.groups[row]);
    std::ranges::copy(all.values.subspan(row * all.count, all.count), std::back_inserter(targets));
  }
  return {std::move(own), gather<double>(workers, std::move(weights)),
          gather<uint32_t>(workers, std::move(groups)),
          gather<double>(workers, std::move(targets))};
}

// The sample's rows with one target, and no x. There are none if the target hardly varies.
std::vector<Row> rows_for_target(const Sample& sample, size_t target, bool is_class) {
  const size_t count = sample.weights.size(), stride = sample.targets.size() / count;
  const auto y = [&](size_t row) { return sample.targets[row * stride + target]; };
  const double heaviest = std::ranges::max(sample.weights);
  std::vector<RowId> order(count);
  std::iota(order.begin(), order.end(), 0);
  radix_sort(order, [&](RowId row) { return order_key(y(row)); });
  std::vector<Row> rows(count);
  for (size_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && y(order[end]) == y(order[begin])) ++end;
    if (count - (end - begin) < kMinOtherRows) return {};
    const double rank = double(begin + end) / double(count) - 1;
    for (const RowId row : std::span(order).subspan(begin, end - begin)) {
      rows[row] = {0, std::max(sample.weights[row] / heaviest, kMinWeight), is_class ? 1 : rank,
                   is_class ? uint32_t(y(row)) : 0, sample.groups[row]};
    }
  }
  return rows;
}

}  // namespace

std::vector<FeatureId> leak_suspects(const Model& model, size_t targets) {
  std::map<FeatureId, double> gains;
  for (const Tree& tree : std::span(model.trees).first(std::min(model.trees.size(), kFirstTrees))) {
    for (size_t id = 0; id < std::min(tree.nodes().size(), kFirstNodes); ++id) {
      const Node node = tree.nodes()[id];
      if (node.is_leaf()) continue;
      const FeatureId feature = tree.rules(node)[0].feature;
      const InputColumns inputs = model.input_columns(feature);
      if (!(node.facts.gain > 0)) continue;
      if (inputs.is_pair()) {
        // A leak may reach the root as one side of a cross feature.
        if (std::holds_alternative<CrossFeatures>(model.derived_column(feature).transform))
          gains[inputs.first] += node.facts.gain / 2, gains[inputs.second] += node.facts.gain / 2;
        continue;
      }
      const bool is_in_table =
          !model.is_derived(feature) || is_input_transform(model.derived_column(feature).transform);
      gains[is_in_table ? feature : inputs.first] += node.facts.gain;
    }
  }
  std::vector<FeatureId> suspects;
  for (const auto& each : gains) suspects.push_back(each.first);
  std::ranges::stable_sort(suspects, std::greater(), [&](FeatureId id) { return gains[id]; });
  suspects.resize(std::min({suspects.size(), targets, kMaxSuspects}));
  return suspects;
}

Parameters find_leak(Communicator& workers, const Model& model, std::span<const FeatureId> suspects,
                     const CodedTargets& coded, RowReader read) {
  const size_t targets = coded.count;
  const bool is_class = !model.classes.empty();
  const auto outputs = [&](size_t t) { return is_class ? model.classes[t].labels.size() : 1; };
  const Sample sample = draw_sample(workers, coded, targets == 1 ? outputs(0) : 1);
  Parameters findings;
  if (sample.weights.size() < kMinRows) return findings;
  double best = is_class ? kClassLeak : kNumberLeak;
  for (const FeatureId id : suspects) {
    const SharedArray<double> x = gather<double>(workers, read(id, sample.own_rows));
    const bool has_order = model.is_derived(id) || !model.schema.features[id].splits_by_subset();
    for (size_t target = 0; target < std::min(targets, kMaxTargets); ++target) {
      std::vector<Row> rows = rows_for_target(sample, target, is_class);
      if (rows.empty()) continue;
      for (size_t i = 0; i < rows.size(); ++i) rows[i].x = x[i];
      const double score = held_out_r2(std::move(rows), outputs(target), has_order);
      if (!(score > best)) continue;
      best = score;
      // The last digits would depend on the order of the groups' names.
      findings = {{"leak_column", int64_t{model.input_columns(id).first}},
                  {"leak_score", std::nearbyint(score * 1e3) / 1e3}};
      if (targets > 1) findings["leak_target"] = int64_t(target);
    }
  }
  return findings;
}

Parameters find_leak(const Model& model, const CodedTargets& targets, TableSource& source) {
  const auto read = [&](FeatureId id, std::span<const RowId> rows) {
    return read_rows(source, model.schema, id, rows);
  };
  SingleWorker single;
  return find_leak(single, model, leak_suspects(model, targets.count), targets, read);
}

std::vector<double> read_rows(TableSource& source, const Schema& schema, FeatureId feature,
                              std::span<const RowId> rows) {
  const double origin = feature < schema.features.size() ? schema.features[feature].origin : 0;
  std::vector<double> values(rows.size());
  size_t next = 0, first_row = 0;
  source.scan_on_host({feature, feature + 1}, [&](const TableView& batch) {
    for (; next < rows.size() && rows[next] < first_row + batch.rows; ++next) {
      const size_t row = rows[next] - first_row;
      read_values(batch.columns[0], {row, row + 1}, origin, &values[next]);
    }
    first_row += batch.rows;
  });
  return values;
}

}  // namespace sapwood::train
