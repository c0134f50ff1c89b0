#include "serve/compiled.hpp"

#include <algorithm>

#include "base/bit_set.hpp"
#include "base/radix_sort.hpp"
#include "table/view.hpp"

namespace sapwood {
namespace {

using std::int8_t;

constexpr int kLookupBits = 7;  // the eighth would make the byte negative

// Approximate costs for one row, in units of one lookup into a bin column.
constexpr size_t kSearchCost = 8, kLevelWiseTreeCost = 64;

// One masked split over all the rows costs about as much as an interleaved step for 1/96 of them.
constexpr uint32_t kMaskedSplitsPerStep = 96;

// The tables of leaf values and of level lookups each grow with the product of two of a model's
// sizes. Beyond these limits another method is used.
constexpr size_t kMostMaskedOutputs = 256, kMostLookupBytes = size_t{1} << 28;

// Signed bytes order as unsigned ones do once their top bit is flipped.
int8_t to_signed(size_t rank) { return static_cast<int8_t>(rank ^ 0x80); }

uint8_t pure_output(const Tree& tree, NodeId id) {
  uint32_t pure = kNone, values = 0;
  tree.for_each_value(id, [&](uint32_t output, double value) {
    pure = ++values == 1 && value == 1 && tree.width() > 1 ? output : kNone;
  });
  return static_cast<uint8_t>(std::min<uint32_t>(pure, CompiledTree::kNotPure));
}

// An oblivious tree repeats a few splits. Returns one node for each distinct split, and each node's
// index among those. Returns nothing unless a table of all their outcomes would be small, and
// faster than masked traversal.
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
    if (distinct.size() > kMaxObliviousTests || size_t{1} << distinct.size() > 8 * nodes.size())
      return {};
  }
  if (distinct.size() == nodes.size() / 2) return {};
  return {distinct, places};
}

// Converts ranks among all the cuts to ranks among the kMaxCuts cuts that follow the first
// `before`.
void narrow_ranks(std::span<const uint16_t> wide, uint16_t before, uint8_t* __restrict ranks) {
  for (size_t i = 0; i < wide.size(); ++i) {
    const auto past = static_cast<uint16_t>(wide[i] > before ? wide[i] - before : wide[i] > 0);
    ranks[i] = static_cast<uint8_t>(past > CutSearch::kMaxCuts ? CutSearch::kMaxCuts + 1 : past);
  }
}

// Calls write(bin_column, byte_of) for each column of ranks, where byte_of(i) is the bin of
// values[i].
template <class Write>
void for_each_rank_column(const FeatureBinner& feature, std::span<const double> values,
                          int8_t* bin_columns, const Write& write) {
  uint16_t wide[kTraversalRows];
  for (size_t index = 0; index < feature.ranks.size(); ++index) {
    const FeatureBinner::Ranks& some = feature.ranks[index];
    const CutSearch& search = feature.searches[index / FeatureBinner::kRanksPerSearch];
    uint8_t rank[kTraversalRows];
    if (feature.ranks.size() == 1) {
      search.rank(values, rank);
    } else {
      const size_t place = index % FeatureBinner::kRanksPerSearch;
      if (place == 0) search.rank(values, wide);
      narrow_ranks({wide, values.size()}, static_cast<uint16_t>(place * CutSearch::kMaxCuts), rank);
    }
    // Subtracting 1 wraps the missing rank, 0, round to the highest.
    for (const uint8_t less : {uint8_t{0}, uint8_t{1}}) {
      const uint32_t bin_column = less ? some.missing_highest : some.missing_lowest;
      if (bin_column == kNone) continue;
      write(bin_columns + bin_column * kTraversalRows,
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
    const bool bins = binning_pays();
    for (FeatureId feature = 0; bins && feature < thresholds_.size(); ++feature) {
      if (!thresholds_[feature].empty()) make_searches(feature);
    }
    for (const Tree& tree : model_.trees) {
      const size_t nodes = tree.nodes().size();
      const bool is_level_wise =
          nodes > 1 && !(bins && nodes <= InterleavedNode::kMostNodes && tree.is_plain_binary());
      const bool is_masked = nodes < 2 * kMaxMaskedLeaves && tree.width() <= kMostMaskedOutputs;
      compiled_.trees.push_back(is_level_wise                          ? compile_level_wise(tree)
                                : !distinct_splits(tree).first.empty() ? compile_oblivious(tree)
                                : is_masked                            ? compile_masked(tree)
                                : nodes == 1                           ? compile_walked()
                                                                       : compile_interleaved(tree));
      compiled_.needs_values |= is_level_wise;
    }
    add_bitvectors();
    return std::move(compiled_);
  }

 private:
  // Not for a model with interleaved or level-wise trees: those take many blocks at a time, whose
  // bitvectors would not stay in the cache.
  void add_bitvectors() {
    std::vector<std::span<const MaskedSplit>> steps;
    for (const CompiledTree& tree : compiled_.trees) {
      if (!tree.nodes.empty() || !tree.level_wise.empty()) return;
      steps.emplace_back(tree.steps);
    }
    compiled_.bitvectors = make_bitvector_model(steps);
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
        distinct_splits(tree).first.empty() ? subsets : std::min(subsets, kMaxObliviousTests);
    subsets_ += tests;
    if (tests > 0) lookup_bytes_ += levels / subsets * tests / kLookupBits;
  }

  // Binning costs each row in proportion to the number of distinct splits, and level-wise traversal
  // in proportion to the number of trees. Boosted trees share thresholds, but large exact trees do
  // not.
  bool binning_pays() const {
    size_t cost = subsets_ / kLookupBits, bin_columns = cost;
    for (FeatureId feature = 0; feature < thresholds_.size(); ++feature) {
      const size_t count = thresholds_[feature].size();
      cost += (std::max<size_t>(count, 1) - 1) / CutSearch::kMaxCuts * kSearchCost;
      bin_columns +=
          2 * ceil_div(count, CutSearch::kMaxCuts) +
          (!model_.is_derived(feature) && is_categorical(model_.schema.features[feature].kind));
    }
    return cost <= binary_trees_ * kLevelWiseTreeCost && bin_columns <= kMaxBinColumns &&
           lookup_bytes_ <= kMostLookupBytes;
  }

  void make_searches(FeatureId feature) {
    const std::vector<double>& all = thresholds_[feature];
    constexpr size_t kCuts = FeatureBinner::kRanksPerSearch * CutSearch::kMaxCuts;
    FeatureBinner& own = compiled_.features.edit(feature);
    own.ranks.resize(ceil_div(all.size(), CutSearch::kMaxCuts));
    for (size_t index = 0; index < ceil_div(all.size(), kCuts); ++index) {
      const Range some = run(index, kCuts, all.size());
      own.searches.emplace_back(std::span(all).subspan(some.begin, some.size()));
    }
  }

  uint32_t new_bin_column() { return static_cast<uint32_t>(compiled_.bin_columns++); }

  BinTest threshold_test(FeatureId feature, double threshold, bool missing_right) {
    const std::vector<double>& all = thresholds_[feature];
    const auto index =
        static_cast<size_t>(std::lower_bound(all.begin(), all.end(), threshold) - all.begin());
    auto& ranks = compiled_.features.edit(feature).ranks[index / CutSearch::kMaxCuts];
    uint32_t& bin_column = missing_right ? ranks.missing_highest : ranks.missing_lowest;
    if (bin_column == kNone) bin_column = new_bin_column();
    return {static_cast<uint16_t>(bin_column), -1,
            to_signed(index % CutSearch::kMaxCuts + !missing_right)};
  }

  BinTest subset_test(const Rule& rule, std::span<const uint32_t> members, bool missing_right) {
    auto& lookups = compiled_.features.edit(rule.feature).lookups;
    if (lookups.empty() || lookups.back().bits_used == kLookupBits) {
      const size_t levels = model_.schema.features[rule.feature].levels.size();
      lookups.push_back({new_bin_column(), std::vector<int8_t>(levels + 1)});
    }
    FeatureBinner::Lookup& lookup = lookups.back();
    const auto bit = static_cast<int8_t>(1 << lookup.bits_used++);
    if (missing_right) {
      for (int8_t& bits : lookup.bits) bits |= bit;
    }
    if (missing_right != (rule.kind == RuleKind::kRightSubset)) {
      for_each_bit(members, [&](size_t level) { lookup.bits[level] ^= bit; });
    }
    return {static_cast<uint16_t>(lookup.bin_column), bit, 0};
  }

  BinTest test_of(const Tree& tree, const Node& node) {
    const Rule& rule = tree.rules(node)[0];
    return uses_thresholds(rule.kind)
               ? threshold_test(rule.feature, tree.thresholds(rule)[0], node.unplaced == 1)
               : subset_test(rule, tree.level_words(rule), node.unplaced == 1);
  }

  // Adds masked splits, parents first, for the nodes that had at least `least_rows` training rows,
  // until the slots run out.
  void add_steps(const Tree& tree, uint32_t least_rows, CompiledTree& out) {
    out.leaf_of_slot = {0};
    std::vector<std::pair<NodeId, uint8_t>> open_nodes{{0, 0}};
    for (size_t i = 0; i < open_nodes.size() && out.leaf_of_slot.size() < kMaxMaskedLeaves; ++i) {
      const auto [id, slot] = open_nodes[i];
      const Node& node = tree.nodes()[id];
      if (node.is_leaf() || node.facts.rows < least_rows) continue;
      const auto fresh = static_cast<uint8_t>(out.leaf_of_slot.size());
      out.steps.push_back(
          {out.nodes.empty() ? test_of(tree, node) : out.nodes[id].test(node.first_child), slot,
           fresh});
      open_nodes.emplace_back(node.first_child, slot);
      open_nodes.emplace_back(node.first_child + 1, fresh);
      out.leaf_of_slot[slot] = node.first_child;
      out.leaf_of_slot.push_back(node.first_child + 1);
    }
  }

  CompiledTree compile_masked(const Tree& tree) {
    CompiledTree out;
    out.method = CompiledTree::Method::kMasked;
    add_steps(tree, 0, out);
    const size_t slots = out.leaf_of_slot.size();
    out.value_of_slot.resize(tree.width() * slots);
    for (size_t slot = 0; slot < slots; ++slot) {
      tree.for_each_value(out.leaf_of_slot[slot], [&](uint32_t output, double value) {
        out.value_of_slot[output * slots + slot] = value;
      });
    }
    return out;
  }

  CompiledTree compile_oblivious(const Tree& tree) {
    CompiledTree out;
    out.method = CompiledTree::Method::kOblivious;
    const auto [distinct, places] = distinct_splits(tree);
    for (const NodeId id : distinct) out.tests.push_back(test_of(tree, tree.nodes()[id]));
    for (uint32_t bits = 0; bits < 1u << distinct.size(); ++bits) {
      NodeId id = 0;
      while (!tree.nodes()[id].is_leaf())
        id = tree.nodes()[id].first_child + (bits >> places[id] & 1);
      out.leaf_of_slot.push_back(id);
      out.value_of_slot.push_back(tree.value(id));
    }
    return out;
  }

  CompiledTree compile_interleaved(const Tree& tree) {
    CompiledTree out;
    out.method = CompiledTree::Method::kInterleaved;
    out.nodes.reserve(tree.nodes().size());
    out.pure_outputs.reserve(tree.nodes().size());
    for (NodeId id = 0; id < tree.nodes().size(); ++id) {
      const Node& node = tree.nodes()[id];
      out.nodes.push_back(node.is_leaf() ? InterleavedNode::leaf(id)
                                         : InterleavedNode(test_of(tree, node), node.first_child));
      out.pure_outputs.push_back(node.is_leaf() ? pure_output(tree, id) : 0);
      out.has_subsets |= !node.is_leaf() && !uses_thresholds(tree.rules(node)[0].kind);
    }
    add_steps(tree, tree.nodes()[0].facts.rows / kMaskedSplitsPerStep, out);
    return out;
  }

  static CompiledTree compile_walked() {
    CompiledTree out;
    out.method = CompiledTree::Method::kWalk;
    return out;
  }

  static CompiledTree compile_level_wise(const Tree& tree) {
    CompiledTree out;
    out.method = CompiledTree::Method::kLevelWise;
    out.level_wise = level_wise_nodes(tree);
    return out;
  }

  const Model& model_;
  size_t binary_trees_ = 0, subsets_ = 0, lookup_bytes_ = 0;
  std::vector<std::vector<double>> thresholds_;  // by feature
  CompiledModel compiled_;
};

}  // namespace

void FeatureBinner::fill_sparse(std::span<const double> values, const uint8_t* places,
                                int8_t* bin_columns) const {
  const size_t stored = values.size() - 1;
  for_each_rank_column(*this, values, bin_columns, [&](int8_t* out, const auto& byte_of) {
    std::fill_n(out, kTraversalRows, byte_of(stored));
    for (size_t i = 0; i < stored; ++i) out[places[i]] = byte_of(i);
  });
}

void FeatureBinner::fill(std::span<const double> values, int8_t* bin_columns) const {
  const size_t rows = values.size();
  for_each_rank_column(*this, values, bin_columns, [=](int8_t* out, const auto& byte_of) {
    for (size_t i = 0; i < rows; ++i) out[i] = byte_of(i);
  });
  if (lookups.empty()) return;
  const auto levels = static_cast<LevelId>(lookups[0].bits.size() - 1);
  LevelId entry[kTraversalRows];
  for (size_t i = 0; i < rows; ++i) entry[i] = std::min(level_of(values[i], levels), levels);
  for (const Lookup& lookup : lookups) {
    const int8_t* bits = lookup.bits.data();
    int8_t* out = bin_columns + lookup.bin_column * kTraversalRows;
    for (size_t i = 0; i < rows; ++i) out[i] = bits[entry[i]];
  }
}

CompiledModel compile(const Model& model) { return Compiler(model).finish(); }

}  // namespace sapwood
