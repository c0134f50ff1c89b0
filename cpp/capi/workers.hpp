// The caller's exchange function, as the core's communicator.
//
// An exchange takes two calls: one for fixed-size headers, and one for the contents. A worker that
// fails reports it in its next header, and nothing between the two calls can fail, so no worker is
// left waiting.
#pragma once

#include <memory>

#include "capi/boundary.hpp"

namespace sapwood::capi {

// What sapwood_settings_set_workers was given.
struct Membership {
  size_t rank = 0, size = 1;
  sapwood_exchange exchange = nullptr;
  void* user = nullptr;
};

class Workers final : public Communicator {
 public:
  explicit Workers(Membership own);

  // Runs this worker's part of a fit. If any worker's part throws, this throws on all of them.
  void together(FunctionRef<void()> part);

  size_t rank() const override { return own_.rank; }
  size_t size() const override { return own_.size; }
  std::vector<Message> exchange(std::vector<Message> messages) override;

 private:
  // What one worker sends another ahead of the contents.
  struct Header {
    uint64_t bytes = 0;    // of its message to this receiver
    uint64_t largest = 0;  // the size of its largest message to any receiver
    int64_t status = SAPWOOD_OK;
  };

  // Sends `sent_` and fills `received_`. If any reports a failure, all throw the first.
  void exchange_headers();
  void resize_inbox(size_t bytes);
  void call(const void* send, void* receive);

  Membership own_;
  std::vector<Header> sent_, received_;
  std::vector<size_t> send_sizes_, receive_sizes_;
  std::string outbox_;
  std::unique_ptr<char[]> inbox_;
  size_t capacity_ = 0;   // of the inbox; the same on every worker
  bool is_over_ = false;  // whether a call failed, or all workers know of a failure
};

}  // namespace sapwood::capi
