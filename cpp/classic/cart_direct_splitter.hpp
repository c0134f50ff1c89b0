// The direct splitter: tries cuts on the cases themselves, with no histogram and no sort.
//
// That is quickest where there are few cuts to try: the one that a random split draws, or those of
// a small node. It finds the same splits as HistogramSplitter, in numeric columns of one-byte
// ranks.
#pragma once

#include <optional>

#include "classic/cart_direct_kernels.hpp"
#include "classic/cart_splitter.hpp"

namespace sapwood::cart {

// One column's search. `split` is reset if the column is constant at the node.
struct DirectSearch {
  FeatureId feature;
  RandomKey key;  // seeds a random split
  std::optional<Split>* split;
  bool is_done = false;  // it stays false if the node has missing or infinite values there
};

// Each thread needs its own. The arguments must outlive it.
class DirectSplitter {
 public:
  DirectSplitter(const Context& context, const Problem& problem, const Settings& settings,
                 const Limits& limits)
      : problem_(problem),
        limits_(limits),
        kernels_(context.kernels<DirectKernels>()),
        random_(settings.random_splits) {}

  // HistogramSplitter must support the node and the column too.
  bool suits(const NodeTargets& node) const {
    return random_ || (node.cases.size() <= kMaxCasesForAllCuts && node.total.sums.size() <= 2);
  }
  static bool supports(const RankedColumn& column) {
    return column.codes.index() == 0 && !column.categorical && !column.values.empty();
  }

  // Any thread's `search` may read the result, until the next call.
  DirectNode describe(const NodeTargets& node);

  // Searches up to kDirectColumns columns.
  void search(const DirectNode& node, std::span<const Case> cases,
              std::span<DirectSearch> searches);

 private:
  struct Extremes {
    uint8_t least[kDirectColumns], greatest[kDirectColumns];
  };

  template <size_t Columns>
  Extremes gather(std::span<const Case> cases, std::span<const DirectSearch> searches);
  void draw_cuts(std::span<DirectSearch> searches, const Extremes& extremes, DirectCuts& cuts,
                 double* drawn) const;

  const Problem& problem_;
  const Limits& limits_;
  const DirectKernels kernels_;
  const bool random_;
  std::vector<DirectCase> cases_;
  double shares_[kMaxDirectClasses] = {};
  std::vector<RankWord> ranks_;
};

}  // namespace sapwood::cart
