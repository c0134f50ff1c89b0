#include "train/row_sample.hpp"

#include "learn/device.hpp"
#include "train/hold_out.hpp"

namespace sapwood::train {

size_t count_rows(Communicator& workers, const TrainingSet& set, const RowMask& rows) {
  return workers.exclusive_scan(rows.empty() ? set.rows() : size_t(std::ranges::count(rows, 1)))
      .all;
}

RowMask sample_rows(Context& context, const TrainingSet& set, const RowMask& rows, uint64_t seed) {
  const double share = kMaxSampleRows / double(count_rows(context.communicator(), set, rows));
  return share < 1 ? choose_hold_out(context, set, rows, share, seed) : rows;
}

TrainingSet gather_binned(Context& context, const TrainingSet& set, const RowMask& rows,
                          const std::shared_ptr<const Binning>& binning, Device* device) {
  const auto dataset = [](std::shared_ptr<const Binning> cuts, BinTable table) {
    return std::make_shared<Dataset>(
        Dataset{{}, std::move(cuts), std::make_shared<BinTable>(std::move(table)), {}});
  };
  TrainingSet sample = gather_targets(context.communicator(), select_targets(set, rows));
  sample.bins =
      set.bins ? select_bins(context, set.bins, rows)
               : dataset(binning, bins_on_host(context, *set.table->read(rows, binning->schema),
                                               *binning, device));
  if (context.communicator().size() > 1)
    sample.bins = dataset(sample.bins->binning, gather_table(context, *sample.bins->table));
  return sample;
}

}  // namespace sapwood::train
