#include "base/communicator.hpp"

#include <algorithm>

namespace sapwood {
namespace {

constexpr size_t kRun = 32;

// Up to this many values in all, an allreduce sends every value to every worker. Larger ones use
// reduce-scatter and then allgather, which sends less but needs two exchanges.
constexpr size_t kMaxBroadcast = 1 << 14;

// Zigzag coding gives small codes to small numbers of either sign.
uint64_t zigzag(int64_t value) { return uint64_t(value) << 1 ^ uint64_t(value >> 63); }
int64_t unzigzag(uint64_t code) { return int64_t(code >> 1 ^ (0 - (code & 1))); }

Message message_of(std::span<const int64_t> values) {
  ByteWriter out;
  write_integers(out, values);
  return std::move(out.bytes());
}

void add_message(const Message& message, std::span<int64_t> totals) {
  ByteReader in(message);
  add_integers(in, totals);
}

}  // namespace

void write_integers(ByteWriter& out, std::span<const int64_t> values) {
  out.fixed<uint64_t>(values.size());
  for (size_t index = 0; index < ceil_div(values.size(), kRun); ++index) {
    const auto some = values.subspan(index * kRun, run(index, kRun, values.size()).size());
    uint64_t bits = 0;
    for (const int64_t value : some) bits |= zigzag(value);
    const size_t width = ceil_div(std::bit_width(bits), 8);
    char bytes[1 + 8 * kRun] = {static_cast<char>(width)};
    for (size_t i = 0; i < some.size(); ++i) {
      const uint64_t code = zigzag(some[i]);
      std::memcpy(bytes + 1 + i * width, &code, sizeof code);
    }
    out.bytes().append(bytes, 1 + some.size() * width);
  }
}

void add_integers(ByteReader& in, std::span<int64_t> totals) {
  if (in.fixed<uint64_t>() != totals.size())
    fail("the workers are out of step. Each must have the same settings and columns.");
  for (size_t index = 0; index < ceil_div(totals.size(), kRun); ++index) {
    const auto some = totals.subspan(index * kRun, run(index, kRun, totals.size()).size());
    const size_t width = in.choice(uint8_t{8});
    if (width == 0) continue;
    char bytes[8 * kRun] = {};
    std::ranges::copy(in.take(some.size() * width), bytes);
    for (size_t i = 0; i < some.size(); ++i) {
      uint64_t code;
      std::memcpy(&code, bytes + i * width, sizeof code);
      some[i] += unzigzag(code & ~uint64_t{0} >> (64 - 8 * width));
    }
  }
}

std::vector<Message> Communicator::allgather_messages(Message own) {
  std::vector<Message> all(size());
  for (size_t other = 0; other < size(); ++other) {
    if (other != rank()) all[other] = own;
  }
  if (size() > 1) all = exchange(std::move(all));
  all[rank()] = std::move(own);
  return all;
}

void Communicator::allreduce_sum(std::span<int64_t> values) {
  if (size() == 1) return;
  const bool by_owner = size() > 2 && values.size() * size() > kMaxBroadcast;
  const auto part = [&](size_t owner) {
    const Range own = by_owner ? piece({0, values.size()}, owner, size()) : Range{0, values.size()};
    return values.subspan(own.begin, own.size());
  };
  if (by_owner) reduce_scatter([&](size_t owner) { return Segments{part(owner)}; });
  const std::vector<Message> all = allgather_messages(message_of(part(rank())));
  for (size_t other = 0; other < size(); ++other) {
    if (other == rank()) continue;
    if (by_owner) std::ranges::fill(part(other), 0);
    add_message(all[other], part(other));
  }
}

void Communicator::allreduce_max(std::span<int64_t> values) {
  if (size() == 1) return;
  for (const Message& message : allgather_messages(message_of(values))) {
    std::vector<int64_t> theirs(values.size());
    add_message(message, theirs);
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::max(values[i], theirs[i]);
  }
}

std::vector<int64_t> Communicator::allgather(std::span<const int64_t> values) {
  if (size() == 1) return {values.begin(), values.end()};
  std::vector<int64_t> all;
  for (const Message& message : allgather_messages(message_of(values))) {
    const auto count = ByteReader(message).fixed<uint64_t>();
    all.resize(all.size() + count);
    add_message(message, std::span(all).last(count));
  }
  return all;
}

Communicator::Prefix Communicator::exclusive_scan(size_t count) {
  const auto own = static_cast<int64_t>(count);
  Prefix found;
  for (size_t other = 0; const int64_t theirs : allgather({&own, 1})) {
    if (other++ == rank()) found.before = found.all;
    found.all += static_cast<size_t>(theirs);
  }
  return found;
}

void Communicator::reduce_scatter(FunctionRef<Segments(size_t)> segments) {
  std::vector<Message> messages(size());
  for (size_t owner = 0; owner < size(); ++owner) {
    if (owner == rank()) continue;
    ByteWriter out;
    for (const auto segment : segments(owner)) write_integers(out, segment);
    messages[owner] = std::move(out.bytes());
  }
  messages = exchange(std::move(messages));
  const Segments own = segments(rank());
  for (size_t other = 0; other < size(); ++other) {
    if (other == rank()) continue;
    ByteReader in(messages[other]);
    for (const auto segment : own) add_integers(in, segment);
  }
}

}  // namespace sapwood
