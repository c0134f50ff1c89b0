// CART (Breiman, Friedman, Olshen and Stone 1984): grow a binary tree, and prune it back.
#include "classic/cart_grower.hpp"
#include "classic/cart_validation.hpp"
#include "classic/learner.hpp"

namespace sapwood {
namespace {

class CartLearner final : public TreeLearner {
 public:
  explicit CartLearner(cart::Settings settings) : settings_(settings) {}

  RankOptions ranking() const override { return {.lists = true}; }

  // The scale of the weights does not shape the tree, so long as their products do not underflow.
  double least_mean_weight() const override { return 1e-30; }

  void fit(Context& context, Problem& problem, TableSource& source, std::vector<Case> cases,
           Model& model) const override {
    cart::check(settings_, problem);
    cart::Lists lists = settings_.cross_validates ? cart::copy_lists(problem.table, cases)
                                                  : cart::take_lists(problem.table);
    Draft root = cart::grow_tree(context, problem, settings_, std::move(cases), std::move(lists));
    Tree tree = to_tree(root, problem.outputs());
    double alpha = settings_.alpha;
    if (settings_.cross_validates || alpha > 0 || settings_.risk == cart::Risk::kError) {
      const cart::PruningPath path = cart::pruning_path(tree, settings_.risk, model.classes);
      if (settings_.cross_validates) {
        alpha = cart::choose_alpha(context, problem, settings_, source, path, model);
      }
      const std::vector<Draft*> nodes = breadth_first(root);
      for (size_t id = nodes.size(); id-- > 0;) {
        if (!cart::survives(path.alpha_of_node[id], alpha)) nodes[id]->make_leaf();
      }
      tree = to_tree(root, problem.outputs());
    }
    model.trees.push_back(std::move(tree));
    model.history["ccp_alpha"] = {alpha};
    model.history["max_features"] = {double(settings_.searched_features(problem.width()))};
  }

  std::vector<Draft> candidates(Context& context, Problem& problem,
                                std::vector<Case> cases) const override {
    cart::check(settings_, problem);
    return cart::grow_stumps(context, problem, settings_, cases);
  }

 private:
  const cart::Settings settings_;
};

}  // namespace

std::unique_ptr<TreeLearner> read_cart(ParameterReader& in, bool classifies) {
  return std::make_unique<CartLearner>(cart::read_settings(in, classifies));
}

}  // namespace sapwood
