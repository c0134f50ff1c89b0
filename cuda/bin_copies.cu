#include "bin_copies.cuh"
#include "block.cuh"

namespace sapwood::cuda {
namespace {

__global__ void copy_columns(RowPass pass, const ColumnBins* from, const ColumnBins* to) {
  const ColumnBins source = from[pass.layer()], target = to[pass.layer()];
  pass.for_each([&](RowId row) { target.set(row, source[row]); });
}

}  // namespace

void copy_bins(size_t rows, std::span<const ColumnBins> from, std::span<const ColumnBins> to) {
  const RowPass pass(rows, from.size(), 4 * RowPass::kThreads);
  launch(copy_columns, pass.grid(), pass, stage(from), stage(to));
}

void download_bins(const Bins& bins, Device::BinWriter write) {
  const DeviceArray<uint8_t> packed(bins.rows() * sizeof(BinId));
  std::vector<uint8_t> on_host;
  for (ColumnId id = 0; id < bins.binning().columns.size(); ++id) {
    const BinnedColumn& column = bins.binning().columns[id];
    const ColumnBins from = bins.column(id);
    const ColumnBins to{packed.data(), static_cast<uint32_t>(column.bin_bytes()), column.wide()};
    copy_bins(bins.rows(), {&from, 1}, {&to, 1});
    packed.read({0, bins.rows() * column.bin_bytes()}, on_host);
    write(id, on_host.data());
  }
}

}  // namespace sapwood::cuda
