#include "serve/compiled.hpp"

#include <algorithm>

#include "base/bit_set.hpp"
#include "base/radix_sort.hpp"
#include "table/view.hpp"

namespace sapwood {
namespace {

using std::int8_t;

constexpr int kLookupBits = 7;  // the eighth would make the byte negative

// In the time that a row takes to look up one plane, roughly.
constexpr size_t kSearchCost = 8, kForkedTreeCost = 64;

// To sweep a split over all the rows costs about what it does to hop one row in this many.
constexpr uint32_t kSweptSplitsPerHop = 96;

// Two tables grow with the product of two of a model's sizes. Past these, other methods serve.
constexpr size_t kMostSweptOutputs = 256, kMostLookupBytes = size_t{1} << 28;

// Signed bytes order as unsigned ones do once their top bit is flipped.
int8_t to_signed(size_t rank) { return static_cast<int8_t>(rank ^ 0x80); }

uint8_t sole_output(const Tree& tree, NodeId id) {
  uint32_t sole = kNone, values = 0;
  tree.for_each_value(id, [&](uint32_t output, double value) {
    sole = ++values == 1 && value == 1 && tree.width() > 1 ? output : kNone;
  });
  return static_cast<uint8_t>(std::min<uint32_t>(sole, CompiledTree::kNoSoleOutput));
}

// A symmetric tree repeats a few splits. This gives a node for each, and each node's place among
// those; or nothing, unless a table of all their outcomes would be both small and quicker.
std::pair<std::vector<NodeId>, std::vector<uint8_t>> distinct_splits(const Tree& tree) {
  const auto nodes = tree.nodes();
  const auto are_alike = [&](const Node& a, const Node& b) {
    const Rule x = tree.rules(a)[0], y = tree.rules(b)[0];
    return a.unplaced == b.unplaced && x.feature == y.feature && x.kind == y.kind &&
           (uses_thresholds(x.kind) ? tree.thresholds(x)[0] == tree.thresholds(y)[0]
                                    : std::ranges::equal(tree.level_words(x), tree.level_words(y)));
  };
  std::vector<NodeId> distinct;
  std::vector<uint8_t> places;
  for (NodeId id = 0; id < nodes.size() && tree.width() == 1; ++id) {
    const auto found = std::ranges::find_if(distinct, [&](NodeId other) {
      return nodes[id].is_leaf() || are_alike(nodes[id], nodes[other]);
    });
    places.push_back(static_cast<uint8_t>(found - distinct.begin()));
    if (found == distinct.end() && !nodes[id].is_leaf()) distinct.push_back(id);
    if (distinct.size() > kMaxTableTests || size_t{1} << distinct.size() > 8 * nodes.size())
      return {};
  }
  if (distinct.size() == nodes.size() / 2) return {};
  return {distinct, places};
}

// From ranks among many cuts to those among the run of kMaxCuts that has `before` ahead of it.
void narrow_ranks(std::span<const uint16_t> wide, uint16_t before, uint8_t* __restrict ranks) {
  for (size_t i = 0; i < wide.size(); ++i) {
    const auto past = static_cast<uint16_t>(wide[i] > before ? wide[i] - before : wide[i] > 0);
    ranks[i] = static_cast<uint8_t>(past > CutSearch::kMaxCuts ? CutSearch::kMaxCuts + 1 : past);
  }
}

// Calls write(plane, byte_of), where byte_of(i) is what values[i] puts in that plane.
template <class Write>
void for_each_ranked_plane(const FeaturePlanes& feature, std::span<const double> values,
                           int8_t* planes, const Write& write) {
  uint16_t wide[kPlaneRows];
  for (size_t index = 0; index < feature.ranks.size(); ++index) {
    const FeaturePlanes::Ranks& some = feature.ranks[index];
    const CutSearch& search = feature.searches[index / FeaturePlanes::kRanksPerSearch];
    uint8_t rank[kPlaneRows];
    if (feature.ranks.size() == 1) {
      search.rank(values, rank);
    } else {
      const size_t place = index % FeaturePlanes::kRanksPerSearch;
      if (place == 0) search.rank(values, wide);
      narrow_ranks({wide, values.size()}, static_cast<uint16_t>(place * CutSearch::kMaxCuts), rank);
    }
    // Less 1, the missing rank of 0 wraps round to the top.
    for (const uint8_t less : {uint8_t{0}, uint8_t{1}}) {
      const uint32_t plane = less ? some.missing_highest : some.missing_lowest;
      if (plane == kNone) continue;
      write(planes + plane * kPlaneRows,
            [&](size_t i) { return to_signed(static_cast<uint8_t>(rank[i] - less)); });
    }
  }
}

class Compiler {
 public:
  explicit Compiler(const Model& model) : model_(model), thresholds_(model.features()) {
    compiled_.features.push_shared({}, model.features());
    for (const Tree& tree : model.trees) {
      if (tree.is_plain_binary()) collect_splits(tree);
    }
    for (std::vector<double>& all : thresholds_) {
      radix_sort(all, order_key);
      all.erase(std::unique(all.begin(), all.end()), all.end());
    }
  }

  CompiledModel finish() {
    const bool planes = planes_pay();
    for (FeatureId feature = 0; planes && feature < thresholds_.size(); ++feature) {
      if (!thresholds_[feature].empty()) make_searches(feature);
    }
    for (const Tree& tree : model_.trees) {
      const size_t nodes = tree.nodes().size();
      const bool forked =
          nodes > 1 && !(planes && nodes <= HopNode::kMostNodes && tree.is_plain_binary());
      const bool swept = nodes < 2 * kMaxSweptLeaves && tree.width() <= kMostSweptOutputs;
      compiled_.trees.push_back(forked                                 ? for_forking(tree)
                                : !distinct_splits(tree).first.empty() ? for_table(tree)
                                : swept                                ? for_sweeping(tree)
                                : nodes == 1                           ? for_walking()
                                                                       : for_hopping(tree));
      compiled_.needs_values |= forked;
    }
    add_sieve();
    return std::move(compiled_);
  }

 private:
  // Larger trees need many blocks at a time, whose tests' outcomes would not stay in the cache.
  void add_sieve() {
    std::vector<std::span<const SweepStep>> steps;
    for (const CompiledTree& tree : compiled_.trees) {
      if (!tree.nodes.empty() || !tree.forks.empty()) return;
      steps.emplace_back(tree.steps);
    }
    compiled_.sieve = make_sieve(steps);
  }

  void collect_splits(const Tree& tree) {
    ++binary_trees_;
    size_t subsets = 0, levels = 0;
    for (const Rule& rule : tree.rules()) {
      if (uses_thresholds(rule.kind)) {
        thresholds_[rule.feature].push_back(tree.thresholds(rule)[0]);
      } else {
        ++subsets;
        levels += model_.schema.features[rule.feature].levels.size();
      }
    }
    const size_t tests =
        distinct_splits(tree).first.empty() ? subsets : std::min(subsets, kMaxTableTests);
    subsets_ += tests;
    if (tests > 0) lookup_bytes_ += levels / subsets * tests / kLookupBits;
  }

  // Planes cost a row in proportion to the distinct splits, and forks to the trees. Boosted trees
  // share their thresholds, but large exact trees do not.
  bool planes_pay() const {
    size_t cost = subsets_ / kLookupBits, planes = cost;
    for (FeatureId feature = 0; feature < thresholds_.size(); ++feature) {
      const size_t count = thresholds_[feature].size();
      cost += (std::max<size_t>(count, 1) - 1) / CutSearch::kMaxCuts * kSearchCost;
      planes +=
          2 * ceil_div(count, CutSearch::kMaxCuts) +
          (!model_.figure(feature).of && is_categorical(model_.schema.features[feature].kind));
    }
    return cost <= binary_trees_ * kForkedTreeCost && planes <= kMaxPlanes &&
           lookup_bytes_ <= kMostLookupBytes;
  }

  void make_searches(FeatureId feature) {
    const std::vector<double>& all = thresholds_[feature];
    constexpr size_t kCuts = FeaturePlanes::kRanksPerSearch * CutSearch::kMaxCuts;
    FeaturePlanes& own = compiled_.features.edit(feature);
    own.ranks.resize(ceil_div(all.size(), CutSearch::kMaxCuts));
    for (size_t index = 0; index < ceil_div(all.size(), kCuts); ++index) {
      const Range some = run(index, kCuts, all.size());
      own.searches.emplace_back(std::span(all).subspan(some.begin, some.size()));
    }
  }

  uint32_t new_plane() { return static_cast<uint32_t>(compiled_.planes++); }

  PlaneTest threshold_test(FeatureId feature, double threshold, bool missing_right) {
    const std::vector<double>& all = thresholds_[feature];
    const auto index =
        static_cast<size_t>(std::lower_bound(all.begin(), all.end(), threshold) - all.begin());
    auto& ranks = compiled_.features.edit(feature).ranks[index / CutSearch::kMaxCuts];
    uint32_t& plane = missing_right ? ranks.missing_highest : ranks.missing_lowest;
    if (plane == kNone) plane = new_plane();
    return {static_cast<uint16_t>(plane), -1,
            to_signed(index % CutSearch::kMaxCuts + !missing_right)};
  }

  PlaneTest subset_test(const Rule& rule, std::span<const uint32_t> members, bool missing_right) {
    auto& lookups = compiled_.features.edit(rule.feature).lookups;
    if (lookups.empty() || lookups.back().bits_used == kLookupBits) {
      const size_t levels = model_.schema.features[rule.feature].levels.size();
      lookups.push_back({new_plane(), std::vector<int8_t>(levels + 1)});
    }
    FeaturePlanes::Lookup& lookup = lookups.back();
    const auto bit = static_cast<int8_t>(1 << lookup.bits_used++);
    if (missing_right) {
      for (int8_t& bits : lookup.bits) bits |= bit;
    }
    if (missing_right != (rule.kind == RuleKind::kRightSubset)) {
      for_each_bit(members, [&](size_t level) { lookup.bits[level] ^= bit; });
    }
    return {static_cast<uint16_t>(lookup.plane), bit, 0};
  }

  PlaneTest test_of(const Tree& tree, const Node& node) {
    const Rule& rule = tree.rules(node)[0];
    return uses_thresholds(rule.kind)
               ? threshold_test(rule.feature, tree.thresholds(rule)[0], node.unplaced == 1)
               : subset_test(rule, tree.level_words(rule), node.unplaced == 1);
  }

  // As many of the splits that have `least_rows` as there are labels for, parents first.
  void add_steps(const Tree& tree, uint32_t least_rows, CompiledTree& out) {
    out.leaf_of_label = {0};
    std::vector<std::pair<NodeId, uint8_t>> labelled{{0, 0}};
    for (size_t i = 0; i < labelled.size() && out.leaf_of_label.size() < kMaxSweptLeaves; ++i) {
      const auto [id, label] = labelled[i];
      const Node& node = tree.nodes()[id];
      if (node.is_leaf() || node.facts.rows < least_rows) continue;
      const auto fresh = static_cast<uint8_t>(out.leaf_of_label.size());
      out.steps.push_back(
          {out.nodes.empty() ? test_of(tree, node) : out.nodes[id].test(node.first_child), label,
           fresh});
      labelled.emplace_back(node.first_child, label);
      labelled.emplace_back(node.first_child + 1, fresh);
      out.leaf_of_label[label] = node.first_child;
      out.leaf_of_label.push_back(node.first_child + 1);
    }
  }

  CompiledTree for_sweeping(const Tree& tree) {
    CompiledTree out;
    out.method = CompiledTree::Method::kSweep;
    add_steps(tree, 0, out);
    for (uint32_t output = 0; output < tree.width(); ++output) {
      for (const NodeId leaf : out.leaf_of_label) {
        out.value_of_label.push_back(tree.value(leaf, output));
      }
    }
    return out;
  }

  CompiledTree for_table(const Tree& tree) {
    CompiledTree out;
    out.method = CompiledTree::Method::kTable;
    const auto [distinct, places] = distinct_splits(tree);
    for (const NodeId id : distinct) out.tests.push_back(test_of(tree, tree.nodes()[id]));
    for (uint32_t bits = 0; bits < 1u << distinct.size(); ++bits) {
      NodeId id = 0;
      while (!tree.nodes()[id].is_leaf())
        id = tree.nodes()[id].first_child + (bits >> places[id] & 1);
      out.leaf_of_label.push_back(id);
      out.value_of_label.push_back(tree.value(id));
    }
    return out;
  }

  CompiledTree for_hopping(const Tree& tree) {
    CompiledTree out;
    out.method = CompiledTree::Method::kHop;
    out.nodes.reserve(tree.nodes().size());
    out.sole_outputs.reserve(tree.nodes().size());
    for (NodeId id = 0; id < tree.nodes().size(); ++id) {
      const Node& node = tree.nodes()[id];
      out.nodes.push_back(node.is_leaf() ? HopNode::leaf(id)
                                         : HopNode(test_of(tree, node), node.first_child));
      out.sole_outputs.push_back(node.is_leaf() ? sole_output(tree, id) : 0);
      out.has_subsets |= !node.is_leaf() && !uses_thresholds(tree.rules(node)[0].kind);
    }
    add_steps(tree, tree.nodes()[0].facts.rows / kSweptSplitsPerHop, out);
    return out;
  }

  static CompiledTree for_walking() {
    CompiledTree out;
    out.method = CompiledTree::Method::kWalk;
    return out;
  }

  static CompiledTree for_forking(const Tree& tree) {
    CompiledTree out;
    out.method = CompiledTree::Method::kFork;
    out.forks = forks_of(tree);
    return out;
  }

  const Model& model_;
  size_t binary_trees_ = 0, subsets_ = 0, lookup_bytes_ = 0;
  std::vector<std::vector<double>> thresholds_;  // by feature
  CompiledModel compiled_;
};

}  // namespace

void FeaturePlanes::fill_sparse(std::span<const double> values, const uint8_t* places,
                                int8_t* planes) const {
  const size_t stored = values.size() - 1;
  for_each_ranked_plane(*this, values, planes, [&](int8_t* out, const auto& byte_of) {
    std::fill_n(out, kPlaneRows, byte_of(stored));
    for (size_t i = 0; i < stored; ++i) out[places[i]] = byte_of(i);
  });
}

void FeaturePlanes::fill(std::span<const double> values, int8_t* planes) const {
  const size_t rows = values.size();
  for_each_ranked_plane(*this, values, planes, [=](int8_t* out, const auto& byte_of) {
    for (size_t i = 0; i < rows; ++i) out[i] = byte_of(i);
  });
  if (lookups.empty()) return;
  const auto levels = static_cast<LevelId>(lookups[0].bits.size() - 1);
  LevelId entry[kPlaneRows];
  for (size_t i = 0; i < rows; ++i) entry[i] = std::min(level_of(values[i], levels), levels);
  for (const Lookup& lookup : lookups) {
    const int8_t* bits = lookup.bits.data();
    int8_t* out = planes + lookup.plane * kPlaneRows;
    for (size_t i = 0; i < rows; ++i) out[i] = bits[entry[i]];
  }
}

CompiledModel compile(const Model& model) { return Compiler(model).finish(); }

}  // namespace sapwood
