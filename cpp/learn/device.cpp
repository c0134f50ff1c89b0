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

std::unique_ptr<DeviceBins> bins_of(Device& device, Features features, const EngineInputs& inputs) {
  if (!features) return nullptr;
  if (features.binned) return upload(device, *features.binned);
  TableSource& source = *features.source;
  if (!source.on_device()) return upload(device, BinTable(inputs.context, source, inputs.binning));
  std::unique_ptr<DeviceBins> bins;
  view_on_device(source, {0, inputs.binning.schema.features.size()},
                 [&](const TableView& table) { bins = device.bin(table, inputs.binning); });
  return bins;
}

}  // namespace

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
                                           const GrowSettings& growth) {
  if (inputs.context.communicator().size() > 1) {
    fail("device='cuda' cannot train across several workers. Use device='cpu'.");
  }
  return device.make_engine({inputs, bins_of(device, inputs.training, inputs),
                             bins_of(device, inputs.validation, inputs), most_slots(growth)});
}

}  // namespace sapwood
