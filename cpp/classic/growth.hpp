// The order in which a tree's nodes are split, and by which threads. It never shapes the tree.
//
// A *bud* is a node that waits to be split. All the threads share a large one, column by column.
// A small one goes to one thread with its whole subtree, which then stays in that thread's cache.
#pragma once

#include <chrono>
#include <iterator>
#include <vector>

#include "base/context.hpp"

namespace sapwood {

// The threads that work on one node: all of a context's, or one worker.
class Crew {
 public:
  explicit Crew(Context& context) : context_(&context) {}
  explicit Crew(size_t worker) : worker_(worker) {}

  // The worker whose room may hold what the whole crew reads.
  size_t leader() const { return worker_; }

  bool is_alone() const { return !context_ || context_->threads() == 1; }

  // Calls task(index, worker) for tasks that visit about `cells` cells between them.
  template <class Work>
  void for_each(size_t count, size_t cells, const Work& task) const {
    if (context_) return context_->parallel_for(count, cells * 2, task);
    for (size_t index = 0; index < count; ++index) task(index, worker_);
  }

 private:
  Context* context_ = nullptr;
  size_t worker_ = 0;
};

// Calls split(bud, crew, buds) until no bud is left. That adds the children's buds to `buds`.
template <class Bud, class Split>
void grow(Context& context, Bud root, const Split& split) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kLargeCells = 1 << 18, kBudsPerThread = 64, kCellsPerLook = 1 << 10;
  constexpr auto kTurn = std::chrono::milliseconds(20);  // bounds the wait for Ctrl-C

  const auto pop = [](std::vector<Bud>& buds) {
    Bud bud = std::move(buds.back());
    buds.pop_back();
    return bud;
  };
  std::vector<Bud> open;
  open.push_back(std::move(root));
  while (!open.empty()) {
    std::vector<std::vector<Bud>> subtrees;
    while (!open.empty() && subtrees.size() < kBudsPerThread * context.threads()) {
      Bud bud = pop(open);
      if (bud.cells() >= kLargeCells) {
        split(bud, Crew(context), open);
      } else {
        subtrees.emplace_back().push_back(std::move(bud));
      }
    }
    context.parallel_for(subtrees.size(), (subtrees.size() - 1) * kLargeCells,
                         [&](size_t index, size_t worker) {
                           std::vector<Bud> buds = std::move(subtrees[index]);
                           const auto due = Clock::now() + kTurn;
                           for (size_t cells = 0; !buds.empty();) {
                             Bud bud = pop(buds);
                             cells += bud.cells();
                             split(bud, Crew(worker), buds);
                             if (cells < kCellsPerLook) continue;
                             if (Clock::now() > due) break;
                             cells = 0;
                           }
                           subtrees[index] = std::move(buds);
                         });
    for (std::vector<Bud>& rest : subtrees) std::ranges::move(rest, std::back_inserter(open));
  }
}

}  // namespace sapwood
