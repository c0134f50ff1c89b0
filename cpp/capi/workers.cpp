#include "capi/workers.hpp"

#include <algorithm>

namespace sapwood::capi {

// The buffers allocated here are enough to exchange an error, even after memory has run out.
Workers::Workers(Membership own)
    : own_(own),
      sent_(own.size),
      received_(own.size),
      send_sizes_(own.size),
      receive_sizes_(own.size) {
  outbox_.reserve(size() * kErrorBytes);
  resize_inbox(size() * kErrorBytes);
}

void Workers::together(FunctionRef<void()> part) {
  if (size() == 1) return part();
  Header last;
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
  // Workers that succeed send a header too, since another may have failed after its last exchange.
  std::ranges::fill(sent_, last);
  exchange_headers();
}

std::vector<Message> Workers::exchange(std::vector<Message> messages) {
  size_t largest = 0;
  outbox_.clear();
  for (const Message& message : messages) {
    largest = std::max(largest, message.size());
    outbox_ += message;
  }
  for (size_t other = 0; other < size(); ++other) sent_[other] = {messages[other].size(), largest};
  exchange_headers();

  // Every worker computes the same bound, so all grow their inboxes together. A second exchange of
  // headers reports any allocation that failed.
  size_t bound = 0;
  for (const Header& header : received_) bound += header.largest;
  if (bound > capacity_) {
    resize_inbox(bound + bound / 2);
    exchange_headers();
  }

  std::ranges::transform(sent_, send_sizes_.begin(), &Header::bytes);
  std::ranges::transform(received_, receive_sizes_.begin(), &Header::bytes);
  call(outbox_.data(), inbox_.get());
  for (size_t other = 0, start = 0; other < size(); start += receive_sizes_[other++])
    messages[other].assign(inbox_.get() + start, receive_sizes_[other]);
  return messages;
}

void Workers::exchange_headers() {
  std::ranges::fill(send_sizes_, sizeof(Header));
  std::ranges::fill(receive_sizes_, sizeof(Header));
  call(sent_.data(), received_.data());
  const auto first = std::ranges::find_if(received_, &Header::status);
  if (first == received_.end()) return;

  const auto failed = static_cast<size_t>(first - received_.begin());
  std::ranges::fill(send_sizes_, failed == rank() ? first->bytes : 0);
  std::ranges::fill(receive_sizes_, 0);
  receive_sizes_[failed] = first->bytes;
  call(outbox_.data(), inbox_.get());
  is_over_ = true;
  throw Failure(static_cast<sapwood_status>(first->status),
                text("worker ", failed, ": ", std::string_view(inbox_.get(), first->bytes)));
}

void Workers::resize_inbox(size_t bytes) {
  inbox_.reset(new char[bytes]);
  capacity_ = bytes;
}

void Workers::call(const void* send, void* receive) {
  is_over_ = true;  // it stays set if the caller's function throws
  if (const int code =
          own_.exchange(own_.user, send, send_sizes_.data(), receive, receive_sizes_.data())) {
    throw Failure(SAPWOOD_EXCHANGE_ERROR,
                  text("worker ", rank(), ": the exchange function returned ", code,
                       ". The other workers have not been told."));
  }
  is_over_ = false;
}

}  // namespace sapwood::capi
