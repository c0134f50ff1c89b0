// A fitted model: a base score plus a sum of trees, passed through a link.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/parameters.hpp"
#include "model/tree.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it.
enum class Link : uint8_t { kIdentity = 0, kLogistic = 1, kSoftmax = 2 };
inline constexpr Link kLastLink = Link::kSoftmax;

struct Classes {
  std::vector<std::string> labels;
  std::string type;  // the labels' type, named as NumPy names it

  bool operator==(const Classes&) const = default;
};

// Each logged metric's value after each round.
using History = std::map<std::string, std::vector<double>>;

struct Model {
  std::string family;  // the kind of learner that made it
  Parameters settings;
  Schema schema;
  std::vector<Classes>
      classes;  // for each target, in the order of the outputs; none for regression
  Link link = Link::kIdentity;
  std::vector<double> base_scores;  // one for each output
  std::vector<Tree> trees;
  History history;

  size_t outputs() const { return base_scores.size(); }
};

// A model that has been checked, and that any number of threads may share.
using FrozenModel = std::shared_ptr<const Model>;

// Throws if the parts do not fit together.
FrozenModel freeze(Model model);

// The total gain of the splits on each feature, with a surrogate's share of them.
std::vector<double> feature_gains(const Model& model);

}  // namespace sapwood
