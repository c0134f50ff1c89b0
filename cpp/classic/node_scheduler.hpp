// Schedules the splitting of a tree's nodes over threads. The schedule never affects the tree.
//
// An *open node* is one that waits to be split. All threads work on a large node together, each on
// some of its columns. A small node goes to one thread with its whole subtree, which then stays in
// that thread's cache. A node's size is in *cells*: cases times columns.
#pragma once

#include <chrono>
#include <iterator>
#include <vector>

#include "base/context.hpp"

namespace sapwood {

// The threads that work on one node: all of a context's, or just one.
class NodeThreads {
 public:
  explicit NodeThreads(Context& context) : context_(&context) {}
  explicit NodeThreads(size_t thread) : thread_(thread) {}

  // The thread whose workspace holds the node's state, which all these threads read.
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

// Calls split(open, threads, frontier) until no open node is left. `split` adds the node's children
// to `frontier`.
template <class OpenNode, class Split>
void grow(Context& context, OpenNode root, const Split& split) {
  using Frontier = std::vector<OpenNode>;
  using Clock = std::chrono::steady_clock;
  constexpr size_t kLargeCells = 1 << 18, kSubtreesPerThread = 64, kCellsPerClockCheck = 1 << 10;
  constexpr auto kTimeSlice = std::chrono::milliseconds(20);  // bounds the wait for Ctrl-C

  const auto pop = [](Frontier& frontier) {
    OpenNode open = std::move(frontier.back());
    frontier.pop_back();
    return open;
  };
  Frontier waiting;
  waiting.push_back(std::move(root));
  while (!waiting.empty()) {
    std::vector<Frontier> subtrees;
    while (!waiting.empty() && subtrees.size() < kSubtreesPerThread * context.threads()) {
      OpenNode open = pop(waiting);
      if (open.cells() >= kLargeCells) {
        split(open, NodeThreads(context), waiting);
      } else {
        subtrees.emplace_back().push_back(std::move(open));
      }
    }
    const size_t work = (subtrees.size() - 1) * kLargeCells;
    context.parallel_for(subtrees.size(), work, [&](size_t index, size_t thread) {
      Frontier frontier = std::move(subtrees[index]);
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
    for (Frontier& rest : subtrees) std::ranges::move(rest, std::back_inserter(waiting));
  }
}

}  // namespace sapwood
