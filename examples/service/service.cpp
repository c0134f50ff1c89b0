// A scoring service with several threads, whose model is replaced while they work.
//
//     service MODEL [THREADS]
//
// Each line of standard input is a request or a command, with tabs between its fields:
//
//     ID  NAME=VALUE  NAME=VALUE...    A column that is not named is missing.
//     !load  PATH                      If that fails, the model in use stays.
//
// Answers come as they are ready: the id, the number of the model that gave it, and its
// predictions; or the id, "error" and the cause.
#include <atomic>
#include <charconv>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <optional>
#include <queue>
#include <sapwood/sapwood.hpp>
#include <sstream>
#include <thread>

namespace {

struct Release {
  sapwood::Model model;
  int number;
};

// The model in use. One that is replaced lives until the last thread releases it.
class Shelf {
 public:
  explicit Shelf(sapwood::Model first) : model_(std::move(first)) {}

  int number() const { return number_; }

  Release current() const {
    const std::lock_guard lock(mutex_);
    return {model_, number_};
  }

  void replace(sapwood::Model model) {
    const sapwood::Row first(model);  // prepares the model, so that no request has to wait for that
    const std::lock_guard lock(mutex_);
    std::swap(model_, model);
    ++number_;
  }

 private:
  mutable std::mutex mutex_;
  sapwood::Model model_;
  std::atomic<int> number_ = 1;
};

class Requests {
 public:
  void push(std::string request) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return waiting_.size() < kMostWaiting; });
    waiting_.push(std::move(request));
    has_news_.notify_one();
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    has_news_.notify_all();
  }

  // Returns nothing once the queue is closed and empty.
  std::optional<std::string> pop() {
    std::unique_lock lock(mutex_);
    has_news_.wait(lock, [&] { return closed_ || !waiting_.empty(); });
    if (waiting_.empty()) return {};
    std::string request = std::move(waiting_.front());
    waiting_.pop();
    has_room_.notify_one();
    return request;
  }

 private:
  static constexpr size_t kMostWaiting = 64;

  std::mutex mutex_;
  std::condition_variable has_news_, has_room_;
  std::queue<std::string> waiting_;
  bool closed_ = false;
};

// Takes the text up to `mark` off the front of `rest`.
std::string_view take(std::string_view& rest, char mark) {
  const std::string_view first = rest.substr(0, rest.find(mark));
  rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  return first;
}

template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  return number;
}

// One thread's state: a row, and the release of the model that it was made for.
class Scorer {
 public:
  explicit Scorer(Release release) : release_(std::move(release)), row_(release_.model) {}

  int number() const { return release_.number; }

  const std::vector<double>& score(std::string_view fields) {
    row_.clear();
    while (!fields.empty()) {
      std::string_view value = take(fields, '\t');
      const size_t column = release_.model.find_column(take(value, '='));
      if (release_.model.column_kind(column) == SAPWOOD_TEXT) {
        row_.set(column, value);
      } else if (const auto whole = number_in<int64_t>(value)) {
        row_.set(column, *whole);  // a double would round ids and nanoseconds
      } else if (const auto real = number_in<double>(value)) {
        row_.set(column, *real);
      } else {
        throw std::invalid_argument("'" + std::string(value) + "' is not a number.");
      }
    }
    return row_.predict();
  }

 private:
  Release release_;
  sapwood::Row row_;
};

void say(const std::string& line) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::cout << line << std::endl;
}

void work(const Shelf& shelf, Requests& requests) {
  std::optional<Scorer> scorer;
  while (const auto request = requests.pop()) {
    std::string_view fields = *request;
    std::ostringstream answer;
    answer.precision(17);
    answer << take(fields, '\t') << '\t';
    try {
      if (!scorer || scorer->number() != shelf.number()) scorer.emplace(shelf.current());
      const std::vector<double>& predictions = scorer->score(fields);
      answer << scorer->number();
      for (const double prediction : predictions) answer << '\t' << prediction;
    } catch (const std::exception& error) {
      answer << "error\t" << error.what();
    }
    say(answer.str());
  }
}

void serve(sapwood::Model first, unsigned threads) {
  Shelf shelf(std::move(first));
  Requests requests;
  std::vector<std::thread> pool;
  for (unsigned i = 0; i < threads; ++i) pool.emplace_back([&] { work(shelf, requests); });
  std::cin.tie(nullptr);  // or reading would flush the stream that other threads write
  for (std::string line; std::getline(std::cin, line);) {
    std::string_view path = line;
    if (take(path, '\t') != "!load") {
      requests.push(std::move(line));
      continue;
    }
    try {
      shelf.replace(sapwood::Model::load(std::string(path)));
    } catch (const sapwood::Error& error) {
      say(std::string("!load\terror\t") + error.what());
    }
  }
  requests.close();
  for (std::thread& thread : pool) thread.join();
}

}  // namespace

int main(int argc, char** argv) {
  const unsigned threads = argc == 3 ? number_in<unsigned>(argv[2]).value_or(0) : 4;
  if (argc < 2 || argc > 3 || threads < 1 || threads > 256) {
    std::cerr << "usage: service MODEL [THREADS, from 1 to 256]\n";
    return 2;
  }
  try {
    serve(sapwood::Model::load(argv[1]), threads);
  } catch (const sapwood::Error& error) {
    std::cerr << "service: " << error.what() << '\n';
    return 1;
  }
}
