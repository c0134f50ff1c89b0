#include "grow/split_allreduce.hpp"

#include "grow/split_search.hpp"

namespace sapwood {
namespace {

template <class Own, class Visit>
void for_each_number(Own& split, const Visit& visit) {
  visit(split.column), visit(split.score), visit(split.last_left), visit(split.missing_left);
  visit(split.gain), visit(split.saw_missing), visit(split.left), visit(split.right);
}

void write(ByteWriter& out, const Split& split) {
  for_each_number(split, [&](auto number) { out.fixed(number); });
  out.array(split.left_bins.words()), out.array(split.right_bins.words());
}

Split read_split(ByteReader& in) {
  Split split;
  for_each_number(split, [&]<class T>(T& number) { number = in.fixed<T>(); });
  split.left_bins = BitSet(in.array<uint32_t>());
  split.right_bins = BitSet(in.array<uint32_t>());
  return split;
}

}  // namespace

void allreduce_best_splits(Communicator& workers, std::span<BestSplits> found) {
  ByteWriter out;
  for (const BestSplits& own : found) write(out, own.own), write(out, own.sibling);
  for (const Message& message : workers.allgather_messages(std::move(out.bytes()))) {
    ByteReader in(message);
    for (BestSplits& best : found) {
      BestSplits theirs{read_split(in), read_split(in)};
      keep_better(best.own, theirs.own), keep_better(best.sibling, theirs.sibling);
    }
  }
}

}  // namespace sapwood
