#include "data/bin_packing.hpp"

#include "base/random.hpp"
#include "support/harness.hpp"

namespace sapwood::test {
namespace {

// Returns the packed size. One row in `spacing` has a random bin, and the others share one.
template <class Bin>
size_t check_round_trip(size_t rows, int bits, size_t spacing) {
  const Note note(rows, " rows of ", bits, " bits, one in ", spacing, " outside the default bin");
  std::vector<Bin> bins(rows), found(rows, 77);
  for (size_t i = 0; i < rows; ++i) bins[i] = Bin(mix(i % spacing ? 5 : i + 1) % (1u << bits));
  std::vector<uint8_t> packed;
  const Packing packing =
      pack_bins(reinterpret_cast<uint8_t*>(bins.data()), rows, sizeof(Bin) == 2, packed);
  unpack_bins(packing, packed, rows, sizeof(Bin) == 2, reinterpret_cast<uint8_t*>(found.data()));
  CHECK(found == bins);
  return packed.size();
}

TEST(bins_of_every_width_and_length_come_back_from_their_packing) {
  for (const size_t rows : {1, 2, 7, 9, 65, 1001}) {
    for (const size_t spacing : {1, 3, 50}) {
      for (int bits = 0; bits <= 8; ++bits) check_round_trip<uint8_t>(rows, bits, spacing);
      for (int bits = 0; bits <= 16; ++bits) check_round_trip<BinId>(rows, bits, spacing);
    }
  }
}

TEST(packed_bins_take_only_the_bits_or_the_rows_that_they_need) {
  CHECK_EQ(check_round_trip<uint8_t>(65536, 5, 1), 65536 * 5 / 8);
  CHECK_EQ(check_round_trip<BinId>(65536, 11, 1), 65536 * 11 / 8);
  CHECK_LT(check_round_trip<uint8_t>(65536, 8, 100), 2000);
}

}  // namespace
}  // namespace sapwood::test
