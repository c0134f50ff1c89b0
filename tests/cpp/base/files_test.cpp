#include "base/files.hpp"

#include <sys/resource.h>

#include <csignal>

#include "support/harness.hpp"
#include "support/machine.hpp"

namespace sapwood::test {
namespace {

namespace fs = std::filesystem;

TEST(a_write_replaces_the_file_and_keeps_its_links_and_permissions) {
  const ScratchFolder folder;
  const fs::path file = folder.write("model", "earlier"), link = folder.path() / "link";
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(file, link);
  const std::string bytes("new\0bytes", 9);
  write_file_atomically(link, bytes);
  CHECK_EQ(read_file(file, 100), bytes);
  CHECK_EQ(read_file(file, 3), "new");
  CHECK(fs::is_symlink(link));
  CHECK_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  CHECK_EQ(folder.entries(), 2);
}

TEST(a_write_that_runs_out_of_space_leaves_the_earlier_file_whole) {
  const ScratchFolder folder;
  const fs::path file = folder.write("model", "earlier");
  CHECK(succeeds_in_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{1000, 1000};
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    for (const size_t size : {2000, 100'000}) {  // within the stream's buffer, and beyond it
      CHECK_THROWS(fs::filesystem_error, "model",
                   write_file_atomically(file, std::string(size, 'x')));
    }
  }));
  CHECK_EQ(read_file(file, 100), "earlier");
  CHECK_EQ(folder.entries(), 1);
}

TEST(a_path_that_cannot_be_used_is_named_and_nothing_is_left_behind) {
  const ScratchFolder folder;
  const fs::path taken = folder.write("taken/file", "").parent_path();
  CHECK_THROWS(fs::filesystem_error, "taken", write_file_atomically(taken, "x"));
  CHECK_THROWS(fs::filesystem_error, "absent", write_file_atomically(taken / "absent/file", "x"));
  CHECK_THROWS(fs::filesystem_error, "absent", read_file(taken / "absent", 1));
  CHECK_EQ(folder.entries(), 1);
}

}  // namespace
}  // namespace sapwood::test
