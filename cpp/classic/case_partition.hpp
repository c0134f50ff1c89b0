// Sends a node's cases down the branches of a multiway split.
//
// The cases are partitioned in place, so a branch is a slice of its parent's cases. A branch needs
// a copy only if some cases are *shared*: sent down every branch with a fraction of their weight,
// as C4.5 does for missing values. The copy is made on demand.
#pragma once

#include <memory>
#include <vector>

#include "classic/sorter.hpp"

namespace sapwood {

// A slice of cases, with shared ownership of the array behind it.
struct Cases {
  std::shared_ptr<std::vector<Case>> store;
  std::span<Case> items;

  Cases() = default;
  explicit Cases(std::vector<Case> all)
      : store(std::make_shared<std::vector<Case>>(std::move(all))), items(*store) {}
};

// A branch's cases, before any are copied.
struct Branch {
  Cases own;
  std::span<const Case> shared = {};  // in the same store
  double share = 0;

  size_t size() const { return own.items.size() + shared.size(); }
  Cases gather() const;
};

class CasePartition {
 public:
  // `branches` has each case's branch, or kNone for one that is to be shared.
  CasePartition(Cases cases, std::span<const uint32_t> branches, size_t count);

  size_t count() const { return weights_.size(); }
  std::span<const Case> own(size_t index) const { return slice(index); }
  std::span<const Case> shared() const { return slice(count()); }
  double own_weight(size_t index) const { return weights_[index]; }

  // A branch that gets the fraction `share` of each shared case's weight.
  Branch branch(size_t index, double share) const;

 private:
  std::span<Case> slice(size_t index) const {
    return cases_.items.subspan(starts_[index], starts_[index + 1] - starts_[index]);
  }

  Cases cases_;
  std::vector<uint32_t> starts_;
  std::vector<double> weights_;
};

// Returns branch_of(rank) for each case. The column must be coded.
template <class BranchOf>
std::vector<uint32_t> route(const RankedColumn& column, std::span<const Case> cases,
                            const BranchOf& branch_of) {
  std::vector<uint32_t> branches(cases.size());
  std::visit(
      [&](const auto& codes) {
        for (size_t i = 0; i < cases.size(); ++i)
          branches[i] = branch_of(Rank{codes[cases[i].row]});
      },
      column.codes);
  return branches;
}

}  // namespace sapwood
