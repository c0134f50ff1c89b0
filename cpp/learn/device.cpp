#include "learn/device.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace sapwood {
namespace {

std::unique_ptr<DeviceBins> upload(Device& device, const BinTable& table) {
  std::vector<uint8_t> buffer;
  return device.upload(table,
                       [&](size_t block, ColumnId id) { return table.bins(block, id, buffer); });
}

std::unique_ptr<DeviceBins> bin_in_place(Device& device, TableSource& source,
                                         const Binning& binning) {
  std::unique_ptr<DeviceBins> bins;
  view_on_device(source, {0, binning.schema.features.size()},
                 [&](const TableView& table) { bins = device.bin(table, binning); });
  return bins;
}

}  // namespace

std::unique_ptr<DeviceBins> bins_on_device(Device& device, Features features,
                                           const EngineInputs& inputs) {
  if (!features) return nullptr;
  if (features.on_device) return std::move(*features.on_device);
  if (features.binned) return upload(device, *features.binned);
  TableSource& source = *features.source;
  if (source.on_device()) return bin_in_place(device, source, inputs.binning);
  return upload(device, BinTable(inputs.context, source, inputs.binning));
}

BinTable bins_on_host(Context& context, TableSource& source, const Binning& binning,
                      Device* device) {
  if (!device || !source.on_device()) return {context, source, binning};
  BinTable table(context, source.rows(), binning);
  device->download(*bin_in_place(*device, source, binning),
                   [&](ColumnId id, const uint8_t* bins) { table.put_column(id, bins); });
  return table;
}

Device& open_device(const std::filesystem::path& library, std::optional<int> gpu) {
  if (!std::filesystem::exists(library)) {
    throw std::runtime_error(
        "this Sapwood was built without CUDA. Install it again where nvcc 12 or later is on the "
        "path, or use device='cpu'.");
  }
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);  // it is never closed
  void* entry = handle ? dlsym(handle, kDeviceEntryName) : nullptr;
  if (!entry) throw std::runtime_error(text("the CUDA backend did not load: ", dlerror()));
  Device* device = reinterpret_cast<DeviceEntry*>(entry)(SAPWOOD_VERSION);
  if (!device) {
    throw std::runtime_error(text("'", library.string(), "' is from another version of Sapwood."));
  }
  device->require_gpu(gpu);
  return *device;
}

std::unique_ptr<Engine> make_device_engine(Device& device, const EngineInputs& inputs,
                                           size_t most_slots, MemoryNeeds needs) {
  if (inputs.context.communicator().size() > 1) {
    fail("device='cuda' cannot train across several workers. Use device='cpu'.");
  }
  device.require_memory(inputs, needs);
  return device.make_engine({inputs, bins_on_device(device, inputs.training, inputs),
                             bins_on_device(device, inputs.validation, inputs), most_slots,
                             gradients_on_host});
}

}  // namespace sapwood
