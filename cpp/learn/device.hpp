// An accelerator, as the core sees it. cuda/ implements this, in a library of its own.
//
// That library shares the core's headers and none of its compiled code, so whatever needs threads
// or a TableSource is done on this side. Every call works on the calling thread's current GPU.
#pragma once

#include <filesystem>
#include <memory>

#include "data/bin_table.hpp"
#include "learn/engine.hpp"

namespace sapwood {

// A binned table in the device's memory.
class DeviceBins {
 public:
  virtual ~DeviceBins() = default;
};

struct DeviceEngineInputs {
  const EngineInputs& common;
  std::unique_ptr<DeviceBins> training;
  std::unique_ptr<DeviceBins> validation;  // optional
};

class Device : public DeviceSampler {
 public:
  // Throws std::runtime_error, saying what is missing, unless there is a GPU to use.
  virtual void require_gpu() = 0;

  // The backend links nothing of the core's, so it is handed the means to read each block's
  // columns.
  using BinReader = FunctionRef<const uint8_t*(size_t block, ColumnId)>;
  virtual std::unique_ptr<DeviceBins> upload(const BinTable& table, BinReader read) = 0;
  virtual std::unique_ptr<DeviceBins> bin(const TableView& table, const Binning& binning) = 0;
  virtual std::unique_ptr<Engine> make_engine(DeviceEngineInputs inputs) = 0;

  // As Predictor's, with the table and `out` in the device's memory. Both return when it is filled.
  virtual void predict(const Model& model, const TableView& table, bool linked,
                       std::span<double> out) = 0;
  virtual void apply(const Model& model, const TableView& table, std::span<NodeId> out) = 0;
};

// The library's one export. It returns null to a core of any other version.
using DeviceEntry = Device*(const char* version);
inline constexpr const char* kDeviceEntryName = "sapwood_cuda_device";

// Loads the library, and checks that it has a GPU. Throws std::runtime_error if not.
Device& open_device(const std::filesystem::path& library);

// Tables in the host's memory are binned there, since bins are the least that could be copied.
std::unique_ptr<Engine> make_device_engine(Device& device, const EngineInputs& inputs);

}  // namespace sapwood
