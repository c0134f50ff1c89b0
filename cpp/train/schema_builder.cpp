#include "train/schema_builder.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "base/radix_sort.hpp"
#include "model/text_terms.hpp"
#include "train/date_detection.hpp"
#include "train/text_detection.hpp"

namespace sapwood::train {
namespace {

constexpr const char* kOrderAdvice =
    " Give every part the same list of categories, or make the column unordered.";

// A level of a numbered category. A time's level is its nanoseconds, a space and its kind.
struct NumberLevel {
  explicit NumberLevel(std::string level) : name(std::move(level)) {
    std::from_chars(name.data(), name.data() + name.size(), nearest);
  }

  // Long integers may share a nearest double. Their digits then decide.
  bool operator<(const NumberLevel& other) const {
    if (nearest != other.nearest) return nearest < other.nearest;
    const auto a = std::pair(name.size(), std::string_view(name)),
               b = std::pair(other.name.size(), std::string_view(other.name));
    return nearest < 0 ? b < a : a < b;
  }

  std::string name;
  double nearest = 0;
};

}  // namespace

std::vector<int64_t> SchemaBuilder::Column::counts_of(const Levels& some) const {
  std::vector<int64_t> found;
  for (size_t i = 0; i < some.size() && !counts.empty(); ++i) {
    const auto count = counts.find(hash_of(some[i]));
    found.push_back(count == counts.end() ? 0 : count->second);
  }
  return found;
}

void SchemaBuilder::compact(size_t id, Column& column) const {
  keep_distinct(column.levels);
  const auto& [any, named] = detection_.free_text;
  if (((any && !column.is_categories) || named.contains(id)) &&
      keep_proof_of_free_text(column.levels))
    column.is_abridged = true, column.counts = {};
  column.distinct = column.levels.size();
}

void SchemaBuilder::add(size_t id, ColumnSummary summary) {
  if (id >= schema_.features.size()) fail("there is no column ", id, ".");
  if (const ColumnKind known = schema_.features[id].kind;
      is_time(known) || known == ColumnKind::kFreeText)
    return;
  Column& column = columns_.try_emplace(id, Column{summary.kind, {}, {}, 0, {}}).first->second;
  if (!summary.description.empty()) column.kinds.try_emplace(summary.kind, summary.description);
  column.is_categories |= summary.is_categories;
  if (column.date_order == DateOrder::kUnknown) column.date_order = summary.date_order;
  column.is_abridged |= summary.is_abridged;
  // Only the earlier parts are compacted, since this one may yet be marked as categories.
  if (!summary.levels.empty() && column.levels.size() > 2 * column.distinct) compact(id, column);
  if (detection_.free_text.any && !column.is_categories && !column.is_abridged) {
    for (size_t i = 0; i < summary.counts.size(); ++i)
      column.counts[hash_of(summary.levels.at(i))] += summary.counts[i];
  }
  std::ranges::move(summary.levels, std::back_inserter(column.levels));
  const bool keeps_order = mode_ == Mode::kDeclared || (mode_ == Mode::kNew && summary.ordered);
  if (!keeps_order || summary.declared.empty()) return;
  column.orders.insert(std::move(summary.declared));
  column.ordered |= summary.ordered;
}

// Every worker adds all the workers' summaries in rank order, and so comes to the same result.
void SchemaBuilder::merge_workers(Communicator& workers) {
  ByteWriter out;
  for (auto& [id, column] : std::exchange(columns_, {})) {
    compact(id, column);
    const auto write = [&, id = id](const ColumnSummary& summary) {
      out.count(id), out.fixed(summary.kind), out.string(summary.description);
      out.strings(summary.levels), out.strings(summary.declared);
      out.fixed<uint8_t>(summary.ordered), out.fixed<uint8_t>(summary.is_categories);
      out.fixed(summary.date_order);
      out.array<int64_t>(summary.counts), out.fixed<uint8_t>(summary.is_abridged);
    };
    write({.kind = column.guess,
           .levels = column.levels,
           .is_categories = column.is_categories,
           .date_order = column.date_order,
           .counts = column.counts_of(column.levels),
           .is_abridged = column.is_abridged});
    for (const auto& [kind, description] : column.kinds) write({kind, description});
    for (const Levels& order : column.orders) write({.declared = order, .ordered = column.ordered});
  }
  for (const Message& message : workers.allgather_messages(std::move(out.bytes()))) {
    for (ByteReader in(message); !in.at_end();) {
      const size_t id = in.count();
      add(id, {in.choice(kLastColumnKind), in.string(), in.strings(), in.strings(), in.choice(true),
               in.choice(true), in.choice(DateOrder::kYearFirst), in.array<int64_t>(),
               in.choice(true)});
    }
  }
}

Feature SchemaBuilder::feature_of(size_t id, Column& column) const {
  Feature feature = schema_.feature(id);
  if (mode_ == Mode::kExtend) {
    const std::unordered_set<std::string> known(feature.levels.begin(), feature.levels.end());
    std::erase_if(column.levels, [&](const std::string& level) { return known.contains(level); });
  } else if (column.kinds.size() > 1) {
    fail(column.kinds.begin()->second, ", but ", column.kinds.rbegin()->second,
         ". Give the column one type throughout.");
  } else {
    feature.kind = column.kinds.empty() ? column.guess : column.kinds.begin()->first;
    feature.date_order = column.date_order;
  }
  if (column.orders.empty()) {
    std::ranges::move(sorted_levels(std::move(column.levels), feature.kind),
                      std::back_inserter(feature.levels));
  } else {
    const std::string name = text("column '", feature.name, "' of ", table_);
    feature.levels = merged_order(name, column.orders, column.levels);
    feature.ordered = column.ordered;
  }
  return feature;
}

// `feature` has all the column's distinct texts as its levels.
void SchemaBuilder::detect_kind(size_t id, const Column& column, Feature& feature,
                                InferredSchema& found) const {
  const bool is_named_text = detection_.free_text.named.contains(id);
  if (mode_ == Mode::kExtend || (is_named_text && column.ordered)) return;
  if (!is_named_text && (column.is_categories || !column.orders.empty())) {
    if (!column.is_abridged) return;
    fail("column '", feature.name, "' of ", table_,
         " holds free text in some parts, but categories in others. Give the column one type "
         "throughout.");
  }
  const std::string title =
      text("column ", schema_.named ? text("'", feature.name, "'") : text(id), " of ", table_);
  const bool is_dates = detection_.dates.named.contains(id);
  if (is_dates || (detection_.dates.any && !is_named_text)) {
    if (std::optional<DetectedDates> dates = detect_dates(title, feature.levels, is_dates)) {
      feature = {.name = feature.name, .kind = dates->kind, .date_order = dates->order};
      if (dates->kind == ColumnKind::kZonedTimestamp) found.zones[id] = std::move(dates->zone);
      return;
    }
  }
  if (is_named_text ||
      (detection_.free_text.any && is_free_text(feature.levels, column.counts_of(feature.levels))))
    feature = {.name = feature.name, .kind = ColumnKind::kFreeText};
}

InferredSchema SchemaBuilder::finish(Communicator& workers) && {
  if (workers.size() > 1) merge_workers(workers);
  InferredSchema found;
  for (auto& [id, column] : columns_) {
    Feature feature = feature_of(id, column);
    const bool was_text = feature.kind == ColumnKind::kText;
    if (was_text) detect_kind(id, column, feature, found);
    if (was_text && feature.kind != ColumnKind::kText) found.detected.insert(id);
    if (feature != schema_.feature(id)) schema_.features.edit(id) = std::move(feature);
    if (!column.orders.empty() && !found.detected.contains(id)) found.declared.insert(id);
  }
  found.schema = std::move(schema_);
  return found;
}

Levels sorted_levels(Levels levels, ColumnKind kind) {
  keep_distinct(levels);
  if (kind == ColumnKind::kText) return levels;
  std::vector<NumberLevel> numbers;
  for (std::string& level : levels) numbers.emplace_back(std::move(level));
  std::sort(numbers.begin(), numbers.end());
  std::ranges::transform(numbers, levels.begin(), [](auto& each) { return std::move(each.name); });
  return levels;
}

// A topological sort. The order is the only one if just one level is ready at each step.
Levels merged_order(const std::string& column, const std::set<Levels>& lists,
                    const Levels& others) {
  struct Node {
    std::set<std::string_view> below, above;
  };
  std::map<std::string_view, Node> nodes;
  for (const std::string& level : others) nodes[level];
  for (const Levels& list : lists) {
    for (size_t i = 0; i < list.size(); ++i) {
      Node& node = nodes[list[i]];
      if (i > 0) node.below.insert(list[i - 1]), nodes[list[i - 1]].above.insert(list[i]);
    }
  }
  std::vector<std::string_view> ready;
  for (const auto& [level, node] : nodes) {
    if (node.below.empty()) ready.push_back(level);
  }
  Levels order;
  while (ready.size() == 1) {
    const auto lowest = nodes.extract(std::exchange(ready, {})[0]);
    order.emplace_back(lowest.key());
    for (const std::string_view level : lowest.mapped().above) {
      nodes[level].below.erase(lowest.key());
      if (nodes[level].below.empty()) ready.push_back(level);
    }
  }
  if (!ready.empty()) {
    fail(column, " is ordered, but no part says whether '", ready[0], "' is below '", ready[1],
         "'.", kOrderAdvice);
  }
  if (nodes.empty()) return order;
  // Every level that is left has one below it, so going down leads into a cycle.
  std::string_view level = nodes.begin()->first;
  for (size_t step = 0; step < nodes.size(); ++step) level = *nodes[level].below.begin();
  fail(column, " is ordered, but its parts disagree on whether '", *nodes[level].below.begin(),
       "' is below '", level, "'.", kOrderAdvice);
}

}  // namespace sapwood::train
