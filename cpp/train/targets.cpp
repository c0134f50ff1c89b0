#include "train/targets.hpp"

#include <numeric>
#include <ranges>

#include "base/find_first.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

// As Python shows it.
std::string shown(const Classes& classes, const std::string& label) {
  if (classes.type == "bytes") return text("b'", label, "'");
  return classes.type == "str" || classes.type == "object" ? text("'", label, "'") : label;
}

std::string shown(const Classes& classes, size_t most) {
  return format_list(classes.labels | std::views::take(most),
                     [&](const std::string& label) { return shown(classes, label); });
}

// Equal labels have one key, whatever their types.
std::string key_of(const Classes& classes, const std::string& label) {
  std::string key = shown(classes, label);
  if (!classes.type.starts_with("float") && classes.type != "bool") return key;
  const Value value = parse_value(key);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "1" : "0";
  const auto* real = std::get_if<double>(&value);
  return real && *real == std::trunc(*real) ? format_whole(*real + 0.0) : key;
}

// Each row's place in `classes`.
SharedArray<double> recode(const Target& target, const RowMask& rows, const Classes& classes) {
  if (target.classes == classes) return target.values;
  std::map<std::string, double> known;
  for (size_t i = 0; i < classes.labels.size(); ++i)
    known[key_of(classes, classes.labels[i])] = double(i);
  std::vector<double> by_class, places(target.values.size());
  for (const std::string& label : target.classes.labels) {
    const auto found = known.find(key_of(target.classes, label));
    by_class.push_back(found == known.end() ? -1 : found->second);
  }
  for (size_t row = 0; row < places.size(); ++row) {
    const auto own = static_cast<size_t>(target.values[row]);
    places[row] = by_class[own];
    if (places[row] >= 0 || !selects(rows, row)) continue;
    fail(target.name, " holds ", shown(target.classes, target.classes.labels[own]), " in row ", row,
         ", but the classes in training are ", shown(classes, classes.labels.size()), ".");
  }
  return places;
}

// Each worker goes on from the sums of the one before, so they round as one process's do.
std::vector<double> class_totals(Communicator& workers, const TrainingSet& set,
                                 const Target& target, const RowMask& rows) {
  std::vector<double> totals(target.classes.labels.size());
  for (size_t turn = 0; turn < workers.size(); ++turn) {
    for (size_t row = 0; row < set.rows() && turn == workers.rank(); ++row) {
      if (selects(rows, row)) totals[size_t(target.values[row])] += set.weight(row);
    }
    ByteWriter out;
    out.array<double>(totals);
    totals = ByteReader(workers.allgather_messages(std::move(out.bytes()))[turn]).array<double>();
  }
  return totals;
}

}  // namespace

std::vector<Classes> classes_in(Communicator& workers, const TrainingSet& set,
                                const RowMask& rows) {
  if (!set.classifies()) return {};
  std::vector<Classes> all;
  for (const Target& target : set.targets) {
    std::vector<int64_t> occurs(target.classes.labels.size());
    for (size_t row = 0, unseen = occurs.size(); row < set.rows() && unseen > 0; ++row) {
      if (selects(rows, row)) unseen -= !std::exchange(occurs[size_t(target.values[row])], 1);
    }
    workers.allreduce_max(occurs);
    all.push_back({{}, target.classes.type});
    for (size_t i = 0; i < occurs.size(); ++i) {
      if (occurs[i]) all.back().labels.push_back(target.classes.labels[i]);
    }
  }
  return all;
}

void require_targets_of(const TrainingSet& set, std::span<const Classes> classes) {
  const size_t labelled = set.classifies() ? set.targets.size() : 0;
  if (classes.size() == labelled) return;
  fail(set.name, " has ", labelled, " targets of class labels, but the model has ", classes.size(),
       ".");
}

void require_indicators(TrainingSet& set) {
  if (set.targets.size() < 2 || !set.classifies()) return;
  for (Target& target : set.targets) {
    const std::string& type = target.classes.type;
    Classes both{type == "bool"              ? Levels{"False", "True"}
                 : type.starts_with("float") ? Levels{"0.0", "1.0"}
                                             : Levels{"0", "1"},
                 type};
    for (const std::string& label : target.classes.labels) {
      if (const std::string key = key_of(target.classes, label); key == "0" || key == "1") continue;
      fail(target.name, " holds ", shown(target.classes, 5),
           ", but with several columns of labels each must hold 0 and 1, or booleans.");
    }
    target.values = recode(target, {}, both);
    target.classes = std::move(both);
  }
}

void require_range(Context& context, const TrainingSet& set, double least, double most,
                   std::string_view wanted) {
  if (set.classifies()) return;
  for (const Target& target : set.targets) {
    const std::span<const double> y = target.values;
    const size_t row =
        find_first(context, y.size(), [&](size_t i) { return y[i] < least || y[i] > most; });
    if (row == y.size()) continue;
    fail(target.name, " holds ", format_real(y[row]), " in row ", row, ", but it must be ", wanted,
         ".");
  }
}

std::vector<std::string> many_class_warnings(Communicator& workers, const TrainingSet& set) {
  constexpr size_t kFewRows = 20;  // so few may well have a class each
  const size_t rows = workers.exclusive_scan(set.rows()).all;
  std::vector<std::string> warnings;
  for (const Target& target : set.targets) {
    const size_t classes = target.classes.labels.size();
    if (rows <= kFewRows || rows >= 2 * classes) continue;
    warnings.push_back(text(
        target.name, " has ", classes, " classes in ", rows,
        " rows, so most have too few rows to learn from. If it is a quantity, use a regressor."));
  }
  return warnings;
}

ClassWeights::ClassWeights(const TrainingSet& set, const std::vector<std::vector<double>>& factors)
    : by_target_(factors.size()) {
  for (size_t t = 0; t < factors.size(); ++t) {
    const Classes& classes = set.targets.at(t).classes;
    for (size_t i = 0; i < classes.labels.size(); ++i)
      by_target_[t][key_of(classes, classes.labels[i])] = factors[t].at(i);
  }
}

ClassWeights ClassWeights::balanced(Communicator& workers, const TrainingSet& set,
                                    const RowMask& rows) {
  std::vector<std::vector<double>> factors;
  for (const Target& target : set.targets) {
    std::vector<double>& totals = factors.emplace_back(class_totals(workers, set, target, rows));
    const double mean = std::accumulate(totals.begin(), totals.end(), 0.0) /
                        double(std::ssize(totals) - std::ranges::count(totals, 0.0));
    for (double& total : totals) total = total > 0 ? mean / total : 1;
  }
  return {set, factors};
}

std::vector<double> ClassWeights::factors_of(size_t target, const Classes& classes) const {
  std::vector<double> factors;
  for (const std::string& label : classes.labels) {
    const auto found = by_target_[target].find(key_of(classes, label));
    factors.push_back(found == by_target_[target].end() ? 1 : found->second);
  }
  return factors;
}

TrainingSet ClassWeights::apply(TrainingSet set) const {
  for (size_t t = 0; t < by_target_.size(); ++t) {
    const Target& target = set.targets.at(t);
    const std::vector<double> factors = factors_of(t, target.classes);
    std::vector<double> weights(set.rows());
    for (size_t row = 0; row < weights.size(); ++row)
      weights[row] = factors[size_t(target.values[row])] * set.weight(row);
    set.weights = std::move(weights);
  }
  return set;
}

ClassWeights ClassWeights::zeros() const {
  ClassWeights zeros = *this;
  for (auto& factors : zeros.by_target_)
    std::erase_if(factors, [](const auto& each) { return each.second > 0; });
  return zeros;
}

std::vector<double> ClassWeights::by_output(std::span<const Classes> classes) const {
  std::vector<double> all;
  for (size_t t = 0; t < by_target_.size(); ++t)
    std::ranges::replace_copy(factors_of(t, classes[t]), std::back_inserter(all), 0.0, 1.0);
  return all;
}

CodedTargets code_targets(const TrainingSet& set, const RowMask& rows,
                          std::span<const Classes> classes) {
  require_targets_of(set, classes);
  const size_t count = set.targets.size();
  TrainingSet some = set;
  for (size_t t = 0; t < classes.size(); ++t)
    some.targets[t].values = recode(set.targets[t], rows, classes[t]);
  some = select_targets(some, rows);

  std::vector<double> offsets;
  for (const SharedArray<double>& each : some.offsets)
    offsets.insert(offsets.end(), each.begin(), each.end());
  CodedTargets coded{count, some.targets[0].values, some.weights, std::move(offsets),
                     some.queries.value_or(SharedArray<uint32_t>())};
  if (some.groups) coded.groups = *some.groups;
  if (count == 1) return coded;
  std::vector<double> by_row(some.rows() * count);
  for (size_t i = 0; i < by_row.size(); ++i) by_row[i] = some.targets[i % count].values[i / count];
  coded.values = std::move(by_row);
  return coded;
}

}  // namespace sapwood::train
