// What joins the workers of one fit. The host supplies it; the core opens no sockets.
//
// Every worker makes the same calls in the same order. Only integers are combined, so the result
// does not depend on how the rows are divided.
#pragma once

#include <span>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual size_t rank() const = 0;
  virtual size_t size() const = 0;

  // Replace each value with the sum, or the maximum, of that value over all workers.
  virtual void sum(std::span<int64_t> values) = 0;
  virtual void maximum(std::span<int64_t> values) = 0;

  // Every worker's values, joined in rank order. The lengths may differ.
  virtual std::vector<int64_t> gather(std::span<const int64_t> values) = 0;

  int64_t total(int64_t value) {
    sum({&value, 1});
    return value;
  }
};

// The communicator of a fit that has one worker.
class Alone final : public Communicator {
 public:
  size_t rank() const override { return 0; }
  size_t size() const override { return 1; }
  void sum(std::span<int64_t>) override {}
  void maximum(std::span<int64_t>) override {}
  std::vector<int64_t> gather(std::span<const int64_t> values) override {
    return {values.begin(), values.end()};
  }
};

}  // namespace sapwood
