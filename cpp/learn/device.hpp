// The interface to a GPU, which cuda/ implements in a separate shared library.
//
// That library shares the core's headers but links none of its code, so whatever needs the thread
// pool or a TableSource is done by the core. Every call uses the calling thread's current GPU.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "data/bin_table.hpp"
#include "grow/grower.hpp"
#include "learn/engine.hpp"

namespace sapwood {

class DerivedBins;
struct FlatTrees;

// As PredictOptions, already checked, with `start` in GPU memory.
struct DevicePrediction {
  Link link;
  Range trees;
  std::span<const double> start;
  double margin;
  size_t margin_period;
};

// A model in one GPU's memory. Its methods are like Predictor's, with the table and `out` on that
// GPU. They are synchronous, and any number of threads may call them at once.
class DevicePredictor {
 public:
  virtual ~DevicePredictor() = default;

  virtual void predict(const TableView& table, const DevicePrediction& options,
                       std::span<double> out) const = 0;
  virtual void apply(const TableView& table, std::span<NodeId> out) const = 0;
};

// A binned table in the device's memory.
class DeviceBins {
 public:
  virtual ~DeviceBins() = default;
};

struct DeviceEngineInputs {
  const EngineInputs& common;
  std::unique_ptr<DeviceBins> training;
  std::unique_ptr<DeviceBins> validation;  // optional
  size_t most_slots;                       // of the histogram pool, that a tree could use
  decltype(&gradients_on_host) on_host;    // for a loss that the GPU cannot compute
};

// What a fit needs memory for, besides its rows.
struct MemoryNeeds {
  bool scores_training_rows;
  bool has_curve;
  size_t spare_scores;  // arrays of them
};

struct DeviceShapJob;

class Device : public DeviceSampler {
 public:
  // Throws std::runtime_error, saying what is missing, unless the GPU with this index, or else the
  // current one, can be used.
  virtual void require_gpu(std::optional<int> index) = 0;

  // CUDA keeps one for each thread, which every library in the process shares.
  virtual int current_gpu() = 0;
  virtual void set_current_gpu(int index) = 0;

  // TreeSHAP, for Explainer::on_gpu. It is synchronous.
  virtual void explain(const DeviceShapJob& job) = 0;

  // The library cannot link BinTable's methods, so it is given a function that reads a block's
  // column.
  using BinReader = FunctionRef<const uint8_t*(size_t block, ColumnId)>;
  virtual std::unique_ptr<DeviceBins> upload(const BinTable& table, BinReader read) = 0;
  virtual std::unique_ptr<DeviceBins> bin(const TableView& table, const Binning& binning) = 0;

  // Memory that this thread frees during `work` serves its later allocations, up to the return.
  virtual void reusing_memory(FunctionRef<void()> work) = 0;

  // Throws OutOfMemory, with the whole size, unless there is room for an engine and its bins.
  virtual void require_memory(const EngineInputs& inputs, MemoryNeeds needs) = 0;
  virtual std::unique_ptr<Engine> make_engine(DeviceEngineInputs inputs) = 0;

  // Copies the bins to the host, and gives `write` one whole column at a time.
  using BinWriter = FunctionRef<void(ColumnId, const uint8_t*)>;
  virtual void download(const DeviceBins& bins, BinWriter write) = 0;

  // As make_derived_bins.
  virtual std::unique_ptr<DerivedBins> widen(std::unique_ptr<DeviceBins> base,
                                             const Binning& widened,
                                             std::span<const ColumnId> kept) = 0;

  virtual std::unique_ptr<DevicePredictor> make_predictor(FrozenModel model,
                                                          const FlatTrees& flat) = 0;
};

// The library's one export. It returns null to a core of any other version.
using DeviceEntry = Device*(const char* version);
inline constexpr const char* kDeviceEntryName = "sapwood_cuda_device";

// Loads the library, and calls require_gpu.
Device& open_device(const std::filesystem::path& library, std::optional<int> gpu = {});

// A table in host memory is binned on the host, because bins are the smallest form to copy.
std::unique_ptr<DeviceBins> bins_on_device(Device& device, Features features,
                                           const EngineInputs& inputs);

// Bins a table where it is, so that only bins are copied from a device. `device` may be null.
BinTable bins_on_host(Context& context, TableSource& source, const Binning& binning,
                      Device* device);

std::unique_ptr<Engine> make_device_engine(Device& device, const EngineInputs& inputs,
                                           size_t most_slots, MemoryNeeds needs);

}  // namespace sapwood
