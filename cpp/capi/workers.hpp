// The caller's exchange function, as the core's communicator.
//
// An exchange is a call for the sizes, then one for the contents. A worker that fails sends its
// error in place of its next sizes, and nothing between the two calls can fail, so none is left
// waiting.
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
  // What one worker tells another in the call for the sizes.
  struct Notice {
    uint64_t bytes = 0;    // that it has for this receiver
    uint64_t largest = 0;  // that it has for any
    int64_t status = SAPWOOD_OK;
  };

  // Sends `told_` and fills `heard_`. If any tells of a failure, all throw the first one.
  void swap_notices();
  void make_room(size_t bytes);
  void call(const void* send, void* receive);

  Membership own_;
  std::vector<Notice> told_, heard_;
  std::vector<size_t> send_sizes_, receive_sizes_;
  std::string outbox_;
  std::unique_ptr<char[]> inbox_;
  size_t room_ = 0;       // in the inbox, and the same on every worker
  bool is_over_ = false;  // whether a call failed, or all have heard of a failure
};

}  // namespace sapwood::capi
