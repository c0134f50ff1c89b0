#include "capi/workers.hpp"

#include <algorithm>

namespace sapwood::capi {

// An error can be sent and received in what is allocated here, even once memory has run out.
Workers::Workers(Membership own)
    : own_(own),
      told_(own.size),
      heard_(own.size),
      send_sizes_(own.size),
      receive_sizes_(own.size) {
  outbox_.reserve(size() * kErrorBytes);
  make_room(size() * kErrorBytes);
}

void Workers::together(FunctionRef<void()> part) {
  if (size() == 1) return part();
  Notice last;
  try {
    part();
  } catch (...) {
    if (is_over_) throw;
    last.status = status_of_exception();
    const std::string_view cause = sapwood_last_error();
    last.bytes = cause.size();
    outbox_.clear();
    for (size_t other = 0; other < size(); ++other) outbox_ += cause;
  }
  // Those that succeed send one too, since another may have failed after its last exchange.
  std::ranges::fill(told_, last);
  swap_notices();
}

std::vector<Message> Workers::exchange(std::vector<Message> messages) {
  size_t largest = 0;
  outbox_.clear();
  for (const Message& message : messages) {
    largest = std::max(largest, message.size());
    outbox_ += message;
  }
  for (size_t other = 0; other < size(); ++other) told_[other] = {messages[other].size(), largest};
  swap_notices();

  // All find the same bound. So all grow together, and then hear whether each of them could.
  size_t bound = 0;
  for (const Notice& notice : heard_) bound += notice.largest;
  if (bound > room_) {
    make_room(bound + bound / 2);
    swap_notices();
  }

  std::ranges::transform(told_, send_sizes_.begin(), &Notice::bytes);
  std::ranges::transform(heard_, receive_sizes_.begin(), &Notice::bytes);
  call(outbox_.data(), inbox_.get());
  for (size_t other = 0, start = 0; other < size(); start += receive_sizes_[other++])
    messages[other].assign(inbox_.get() + start, receive_sizes_[other]);
  return messages;
}

void Workers::swap_notices() {
  std::ranges::fill(send_sizes_, sizeof(Notice));
  std::ranges::fill(receive_sizes_, sizeof(Notice));
  call(told_.data(), heard_.data());
  const auto first = std::ranges::find_if(heard_, &Notice::status);
  if (first == heard_.end()) return;

  const auto failed = static_cast<size_t>(first - heard_.begin());
  std::ranges::fill(send_sizes_, failed == rank() ? first->bytes : 0);
  std::ranges::fill(receive_sizes_, 0);
  receive_sizes_[failed] = first->bytes;
  call(outbox_.data(), inbox_.get());
  is_over_ = true;
  throw Failure(static_cast<sapwood_status>(first->status),
                text("worker ", failed, ": ", std::string_view(inbox_.get(), first->bytes)));
}

void Workers::make_room(size_t bytes) {
  inbox_.reset(new char[bytes]);
  room_ = bytes;
}

void Workers::call(const void* send, void* receive) {
  is_over_ = true;  // and it stays so if the caller's function throws
  if (const int code =
          own_.exchange(own_.user, send, send_sizes_.data(), receive, receive_sizes_.data())) {
    throw Failure(SAPWOOD_EXCHANGE_ERROR,
                  text("worker ", rank(), ": the exchange function returned ", code,
                       ". The other workers have not been told."));
  }
  is_over_ = false;
}

}  // namespace sapwood::capi
