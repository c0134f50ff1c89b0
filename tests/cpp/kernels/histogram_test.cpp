#include "kernels/histogram.hpp"

#include <bit>
#include <cstring>

#include "support/cells.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

// One block of a feature group, and what to sum from it.
struct Job {
  CellFormat format;
  bool wide;
  size_t bins;
  size_t stride;
  std::vector<size_t> offsets = {};  // of the columns to sum
  std::vector<uint8_t> group = {};
  std::vector<Sums> gradients = {};
  std::vector<LocalRow> rows = {};
  size_t inlined_offset = 0;
  std::vector<Digit> digits = {};  // by column, if they are packed
};

// The only function here that knows how the summing kernels are called.
std::vector<PlainHistogram> sum_with_kernels(Isa isa, Job job) {
  constexpr RowId kFirstRow = 5;
  const auto kernels = kernels_for<HistogramKernels>(isa);
  std::vector<Sums> gradients(kFirstRow);
  gradients.insert(gradients.end(), job.gradients.begin(), job.gradients.end());
  const Buffer<uint64_t> cells = packed(job.format, gradients);

  std::vector<PlainHistogram> sums(job.offsets.size(), PlainHistogram(job.bins));
  std::vector<Buffer<uint64_t>> wide_cells;
  std::vector<HistogramTarget> targets;
  for (size_t j = 0; j < sums.size(); ++j) {
    if (!job.wide) std::ranges::fill(sums[j].totals(), 99);  // the first chunk replaces these
    wide_cells.emplace_back(2 * sums[j].view().bins);
    targets.push_back({job.offsets[j], sums[j].view(), wide_cells[j].data(),
                       job.digits.empty() ? Digit{} : job.digits[j]});
  }
  Buffer<RowChunk> chunk(1);
  const RowCells source{job.format, cells.data()};
  const size_t chunks = std::max<size_t>(1, ceil_div(job.rows.size(), RowChunk::kCapacity));
  for (size_t index = 0; index < chunks; ++index) {
    chunk[0].count = chunk[0].inlined_offset = 0;
    for (const size_t half : {0, 1}) {
      const Range some = piece(run(index, RowChunk::kCapacity, job.rows.size()), half, 2);
      kernels.append(chunk[0], job.rows.data() + some.begin, some.size(), source.from(kFirstRow),
                     job.group.data(), job.stride);
    }
    if (job.inlined_offset > 0) {
      kernels.inline_gradients(chunk[0], chunk[0].inlined_offset = job.inlined_offset);
      std::ranges::fill(chunk[0].gradients, 0);
    }
    job.wide
        ? kernels.add_wide_bins(chunk[0], job.format, targets.data(), targets.size())
        : kernels.add_byte_bins(chunk[0], job.format, targets.data(), targets.size(), index == 0);
  }
  for (const HistogramTarget& target : targets) {
    if (job.wide) kernels.flush(job.format, target.cells, target.histogram, false);
  }
  return sums;
}

void check_against_plain_sums(const Job& job) {
  const Note note("format ", static_cast<int>(job.format), ", ", job.bins, " bins, ",
                  job.offsets.size(), " columns and ", job.rows.size(), " rows");
  std::vector<PlainHistogram> expected(job.offsets.size(), PlainHistogram(job.bins));
  for (size_t j = 0; j < expected.size(); ++j) {
    for (const LocalRow row : job.rows) {
      BinId bin = 0;
      std::memcpy(&bin, &job.group[row * job.stride + job.offsets[j]], job.wide ? 2 : 1);
      if (!job.digits.empty()) bin = bin / job.digits[j].step % job.digits[j].bins;
      expected[j].view().add(bin, job.gradients[row]);
    }
  }
  for_each_isa([&](Isa isa) {
    std::vector<PlainHistogram> found = sum_with_kernels(isa, job);
    for (size_t j = 0; j < found.size(); ++j) CHECK_ITEMS(found[j].totals(), expected[j].totals());
  });
}

Sums largest_row(CellFormat format) {
  constexpr int64_t kOne = 1;
  if (format == CellFormat::kNarrow)
    return {kOne << kNarrowGradientBits, kOne << kNarrowHessianBits, 1};
  return {kOne << kWideBits, format == CellFormat::kWide ? kOne << kWideBits : 1, 1};
}

Job random_job(CellFormat format, size_t bins, size_t columns, size_t rows, Rng& rng) {
  const size_t width = bins > 256 ? 2 : 1;
  Job job{format, width == 2, bins, std::bit_ceil(columns * width)};
  for (size_t j = 0; j < columns; ++j) job.offsets.push_back(j * width);
  const Sums most = largest_row(format);
  while (job.rows.size() < rows) {
    if (rows % 2 == 0 || rng.chance(0.8))
      job.rows.push_back(static_cast<LocalRow>(job.gradients.size()));
    job.gradients.push_back({rng.between(-most.g, most.g), rng.between(most.h == 1, most.h), 1});
    for (size_t place = 0; place < job.stride / width; ++place) {
      const size_t bin = rng.below(bins);
      for (size_t byte = 0; byte < width; ++byte) job.group.push_back(uint8_t(bin >> 8 * byte));
    }
  }
  job.group.resize(job.group.size() + 64);
  return job;
}

TEST(histograms_equal_plain_sums_at_awkward_sizes) {
  Rng rng(1);
  for (const CellFormat format : kCellFormats) {
    for (const size_t bins : {3, 256, 257, 3000}) {
      for (const size_t rows : {0, 1, 63, 65, 4095, 4096, 9000}) {
        check_against_plain_sums(random_job(format, bins, 3, rows, rng));
      }
    }
    check_against_plain_sums(random_job(format, 65536, 1, 500, rng));
    check_against_plain_sums(random_job(format, 300, 16, 500, rng));
  }
}

TEST(histograms_equal_plain_sums_for_any_choice_of_columns) {
  Rng rng(2);
  for (const CellFormat format : kCellFormats) {
    for (size_t columns = 1; columns <= 32; ++columns) {
      Job job = random_job(format, 256, columns, 200, rng);
      check_against_plain_sums(job);
      std::erase_if(job.offsets, [&](size_t) { return rng.chance(0.3); });
      if (!job.offsets.empty()) check_against_plain_sums(job);
    }
  }
}

TEST(any_choice_of_packed_columns_equals_plain_sums) {
  Rng rng(6);
  const Digit all[] = {{36, 7, 252}, {12, 3, 252}, {3, 4, 252}, {1, 3, 252}};
  for (const CellFormat format : kCellFormats) {
    for (const size_t rows : {0, 30, 4500}) {
      Job job = random_job(format, 252, 16, rows, rng);
      job.offsets.clear();
      for (size_t chosen = 1; chosen < 16; ++chosen) {
        for (size_t k = 0; k < std::size(all); ++k) {
          if (chosen >> k & 1) job.offsets.push_back(chosen), job.digits.push_back(all[k]);
        }
      }
      check_against_plain_sums(job);
    }
  }
}

TEST(inlined_gradients_give_the_same_histograms) {
  Rng rng(5);
  for (const size_t columns : {1, 4, 7, 12, 15, 28}) {
    Job job = random_job(CellFormat::kNarrow, 256, columns + sizeof(InlinedGradient), 4200, rng);
    job.offsets.resize(columns);
    job.inlined_offset = job.stride - sizeof(InlinedGradient);
    const Sums most = largest_row(job.format);
    job.gradients[0] = most, job.gradients[1] = {-most.g, 0, 1};
    check_against_plain_sums(job);
    if (columns > 2) job.offsets.erase(job.offsets.begin() + 1);
    check_against_plain_sums(job);
  }
}

TEST(the_largest_values_all_in_one_bin_overflow_no_field) {
  Rng rng(3);
  for (const CellFormat format : kCellFormats) {
    for (const size_t bins : {256, 300}) {
      Job job = random_job(format, bins, 2, 3 * kRowsPerFlush + 7, rng);
      std::ranges::fill(job.group, 1);
      const Sums most = largest_row(format);
      for (const int64_t g : {most.g, -most.g, int64_t{-1}}) {
        std::ranges::fill(job.gradients, Sums{g, most.h, 1});
        check_against_plain_sums(job);
      }
    }
  }
}

TEST(adding_subtracting_and_cumulating_equal_plain_loops) {
  for_each_isa([](Isa isa) {
    const auto kernels = kernels_for<HistogramKernels>(isa);
    Rng rng(4);
    for (const size_t bins : {8, 24, 256}) {
      PlainHistogram first(bins), second(bins), expected(bins);
      for (size_t i = 0; i < 3 * bins; ++i) {
        first.totals()[i] = rng.between(-(int64_t{1} << 40), int64_t{1} << 40);
        second.totals()[i] = rng.between(-1000, 1000);
        expected.totals()[i] = first.totals()[i] + second.totals()[i];
      }
      kernels.add(first.totals().data(), second.totals().data(), 3 * bins);
      CHECK_ITEMS(first.totals(), expected.totals());
      for (size_t i = 0; i < 3 * bins; ++i) expected.totals()[i] -= second.totals()[i];
      const PlainHistogram part = second;
      kernels.subtract(first.totals().data(), second.totals().data(), second.totals().data(),
                       3 * bins);
      CHECK_ITEMS(second.totals(), expected.totals());
      second = part;
      kernels.subtract(first.totals().data(), second.totals().data(), first.totals().data(),
                       3 * bins);
      CHECK_ITEMS(first.totals(), expected.totals());
      expected.cumulate();
      kernels.cumulate(first.view());
      CHECK_ITEMS(first.totals(), expected.totals());
    }
  });
}

}  // namespace
}  // namespace sapwood::test
