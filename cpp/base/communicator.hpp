// Collective operations for distributed training: allreduce, allgather and reduce-scatter. All are
// built on one all-to-all exchange that the host program supplies, so the core opens no sockets.
//
// Every worker makes the same calls in the same order. Only integers are reduced, so the result
// does not depend on how the rows are divided. If one throws, the host must unblock the others.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/function_ref.hpp"

namespace sapwood {

using Message = std::string;

// Encodes integers in short runs, each at the byte width that its largest value needs. add_integers
// decodes them and adds them to `totals`.
void write_integers(ByteWriter& out, std::span<const int64_t> values);
void add_integers(ByteReader& in, std::span<int64_t> totals);

class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual size_t rank() const = 0;
  virtual size_t size() const = 0;

  // All-to-all: sends messages[r] to worker r, and returns what each worker sent to this one. A
  // worker's message to itself is empty.
  virtual std::vector<Message> exchange(std::vector<Message> messages) = 0;

  // Every worker's message, by rank.
  std::vector<Message> allgather_messages(Message own);

  // Replace each value with the sum, or the maximum, of that value over all workers.
  void allreduce_sum(std::span<int64_t> values);
  void allreduce_max(std::span<int64_t> values);

  // Every worker's values, joined in rank order. The lengths may differ.
  std::vector<int64_t> allgather(std::span<const int64_t> values);

  int64_t allreduce_sum(int64_t value) {
    allreduce_sum({&value, 1});
    return value;
  }

  // The sum of a count over the workers of lower rank, and over all workers.
  struct Prefix {
    size_t before = 0, all = 0;
  };
  Prefix exclusive_scan(size_t count);

  // Sums `segments(r)` over all workers, and leaves the result on worker r only.
  using Segments = std::vector<std::span<int64_t>>;
  void reduce_scatter(FunctionRef<Segments(size_t owner)> segments);
};

// The communicator of a fit that has one worker.
class SingleWorker final : public Communicator {
 public:
  size_t rank() const override { return 0; }
  size_t size() const override { return 1; }
  std::vector<Message> exchange(std::vector<Message> messages) override { return messages; }
};

}  // namespace sapwood
