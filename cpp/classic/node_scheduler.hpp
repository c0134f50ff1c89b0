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

// The threads that work on one node: all of a context's, or one thread.
class NodeThreads {
 public:
  explicit NodeThreads(Context& context) : context_(&context) {}
  explicit NodeThreads(size_t thread) : thread_(thread) {}

  // The thread whose room may hold what the whole crew reads.
  size_t leader() const { return thread_; }

  bool is_single() const { return !context_ || context_->threads() == 1; }

  // Calls task(index, thread) for tasks that visit about `cells` cells between them.
  template <class Work>
  void for_each(size_t count, size_t cells, const Work& task) const {
    if (context_) return context_->parallel_for(count, cells * 2, task);
    for (size_t index = 0; index < count; ++index) task(index, thread_);
  }

 private:
  Context* context_ = nullptr;
  size_t thread_ = 0;
};

// Calls split(bud, crew, buds) until no bud is left. That adds the children's buds to `frontier`.
template <class OpenNode, class Split>
void grow(Context& context, OpenNode root, const Split& split) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kLargeCells = 1 << 18, kSubtreesPerThread = 64, kCellsPerClockCheck = 1 << 10;
  constexpr auto kTimeSlice = std::chrono::milliseconds(20);  // bounds the wait for Ctrl-C

  const auto pop = [](std::vector<OpenNode>& frontier) {
    OpenNode open = std::move(frontier.back());
    frontier.pop_back();
    return open;
  };
  std::vector<OpenNode> waiting;
  waiting.push_back(std::move(root));
  while (!waiting.empty()) {
    std::vector<std::vector<OpenNode>> subtrees;
    while (!waiting.empty() && subtrees.size() < kSubtreesPerThread * context.threads()) {
      OpenNode open = pop(waiting);
      if (open.cells() >= kLargeCells) {
        split(open, NodeThreads(context), waiting);
      } else {
        subtrees.emplace_back().push_back(std::move(open));
      }
    }
    context.parallel_for(subtrees.size(), (subtrees.size() - 1) * kLargeCells,
                         [&](size_t index, size_t thread) {
                           std::vector<OpenNode> frontier = std::move(subtrees[index]);
                           const auto due = Clock::now() + kTimeSlice;
                           for (size_t cells = 0; !frontier.empty();) {
                             OpenNode open = pop(frontier);
                             cells += open.cells();
                             split(open, NodeThreads(thread), frontier);
                             if (cells < kCellsPerClockCheck) continue;
                             if (Clock::now() > due) break;
                             cells = 0;
                           }
                           subtrees[index] = std::move(frontier);
                         });
    for (std::vector<OpenNode>& rest : subtrees)
      std::ranges::move(rest, std::back_inserter(waiting));
  }
}

}  // namespace sapwood
