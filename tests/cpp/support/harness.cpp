#include "support/harness.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

namespace sapwood::test {
namespace {

struct Test {
  std::string name;
  void (*body)();
};

// Not a std::exception, so that no handler in the code under test can take it for its own.
struct Failure {
  std::string message;
};

std::vector<Test>& all_tests() {
  static std::vector<Test> tests;
  return tests;
}

thread_local std::vector<std::string> notes;

bool passes(const Test& test) {
  std::printf("%s ", test.name.c_str());
  std::fflush(stdout);  // so that a crash shows where it happened
  try {
    test.body();
    std::puts("ok");
    return true;
  } catch (const Failure& failure) {
    std::printf("FAILED\n  %s\n", failure.message.c_str());
  } catch (const std::exception& error) {
    std::printf("FAILED\n  unexpected exception: %s\n", error.what());
  }
  return false;
}

int run_tests(const std::vector<std::string_view>& words) {
  size_t ran = 0, failed = 0;
  for (const Test& test : all_tests()) {
    const auto matches = [&](std::string_view word) { return test.name.find(word) != word.npos; };
    if (!words.empty() && std::none_of(words.begin(), words.end(), matches)) continue;
    ++ran;
    failed += !passes(test);
  }
  std::printf("%zu ran, %zu failed\n", ran, failed);
  return ran == 0 || failed > 0;
}

}  // namespace

bool add_test(const char* file, const char* name, void (*body)()) {
  const std::string_view path = file;
  const size_t folder = path.rfind('/', path.rfind('/') - 1) + 1;
  all_tests().push_back({text(path.substr(folder), ":", name), body});
  return true;
}

void fail_check(Place place, const std::string& found) {
  std::string message = text(place.file, ":", place.line, ": ", place.check, ": found ", found);
  for (const std::string& note : notes) message += text("\n  with ", note);
  throw Failure{message};
}

void Note::push(std::string note) { notes.push_back(std::move(note)); }
Note::~Note() { notes.pop_back(); }

void check_less(Place place, double a, double b, bool or_equal) {
  if (!(or_equal ? a <= b : a < b)) fail_check(place, text(a, " and ", b));
}

void check_near(Place place, double a, double b, double tolerance) {
  if (!(std::abs(a - b) <= tolerance)) {
    fail_check(place, text(a, " and ", b, ", more than ", tolerance, " apart"));
  }
}

}  // namespace sapwood::test

int main(int argc, char** argv) { return sapwood::test::run_tests({argv + 1, argv + argc}); }
