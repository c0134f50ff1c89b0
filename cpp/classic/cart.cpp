// CART (Breiman, Friedman, Olshen and Stone 1984): grow a binary tree, and prune it back.
#include "base/error.hpp"
#include "classic/cart_grower.hpp"
#include "classic/cart_validation.hpp"
#include "classic/learner.hpp"

namespace sapwood {
namespace {

using cart::NodeStore;

class CartLearner final : public TreeLearner {
 public:
  explicit CartLearner(cart::Settings settings) : settings_(settings) {}

  // Partitioning every column's presorted list at each split pays only if all columns are searched.
  RankOptions ranking(size_t width, bool many) const override {
    const bool presorts = settings_.searches_all(width);
    return {.presorts = presorts, .random_access = many || !presorts};
  }

  // CART does not depend on the weights' scale, so rescale them only to avoid underflow.
  double min_mean_weight() const override { return 1e-30; }

  void check(const Problem& problem) const override { cart::check(settings_, problem); }

  History history_entries(const Problem& problem) const override {
    return {{"ccp_alpha", {settings_.alpha}},
            {"max_features", {double(settings_.searched_features(problem.width()))}}};
  }

  Tree grow(Context& context, const Problem& problem, std::vector<Case> cases,
            uint64_t seed) const override {
    if (settings_.cross_validates) fail("ccp_alpha='cv' is for a single tree. Give a number.");
    cart::Settings settings = settings_;
    settings.seed = seed;
    const cart::Limits limits(settings, cases, problem.input_rows());
    cart::Lists lists;
    if (settings.searches_all(problem.width()))
      lists = cart::copy_lists(context, problem.table, cases);
    const NodeStore nodes =
        cart::grow_tree(context, problem, settings, limits, std::move(cases), std::move(lists));
    return pruned(nodes, problem, [&](const cart::PruningPath&) { return settings.alpha; });
  }

  void fit(Context& context, Problem& problem, TableSource& source, std::vector<Case> cases,
           Model& model) const override {
    const cart::Limits limits(settings_, cases, cases.size());
    cart::Lists lists = settings_.cross_validates ? cart::copy_lists(context, problem.table, cases)
                                                  : cart::take_lists(problem.table);
    const NodeStore nodes =
        cart::grow_tree(context, problem, settings_, limits, std::move(cases), std::move(lists));
    Tree tree = pruned(nodes, problem, [&](const cart::PruningPath& path) {
      if (!settings_.cross_validates) return settings_.alpha;
      const double alpha = cart::choose_alpha(context, problem, settings_, source, path, model);
      return model.history["ccp_alpha"][0] = alpha;
    });
    model.trees.push_back(std::move(tree));
  }

  std::vector<Tree> candidates(Context& context, Problem& problem,
                               std::vector<Case> cases) const override {
    return cart::grow_stumps(context, problem, settings_, cases);
  }

 private:
  Tree pruned(const NodeStore& nodes, const Problem& problem,
              FunctionRef<double(const cart::PruningPath&)> choose_alpha) const {
    Tree tree = nodes.to_tree(problem.outputs());
    const bool by_error = settings_.risk == cart::Risk::kError;
    if (!settings_.cross_validates && settings_.alpha == 0 && !by_error) return tree;
    const cart::PruningPath path = cart::pruning_path(tree, settings_.risk, problem.classes);
    const double alpha = choose_alpha(path);
    return nodes.to_tree(problem.outputs(),
                         [&](NodeId id) { return !cart::survives(path.alpha_of_node[id], alpha); });
  }

  const cart::Settings settings_;
};

}  // namespace

std::unique_ptr<TreeLearner> read_cart(ParameterReader& in, bool classifies) {
  return std::make_unique<CartLearner>(cart::read_settings(in, classifies));
}

}  // namespace sapwood
