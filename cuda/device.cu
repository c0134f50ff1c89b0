// The library's entry point.
#include <cstring>

#include "bin_copies.cuh"
#include "column_samples.cuh"
#include "derived_bins.cuh"
#include "engine.cuh"
#include "predictor.cuh"
#include "shap.cuh"

namespace sapwood::cuda {
namespace {

std::string release_of(int version) { return text(version / 1000, ".", version % 1000 / 10); }

[[noreturn]] void lacks(const std::string& what) {
  static_cast<void>(cudaGetLastError());
  throw std::runtime_error(text("device='cuda' needs ", what, "."));
}

class CudaDevice final : public Device {
 public:
  void require_gpu(std::optional<int> index) override {
    int driver = 0, count = 0, major = 0, minor = 0;
    check(cudaDriverGetVersion(&driver), "asking for the driver's version");
    if (driver == 0) lacks("an NVIDIA driver, and none is installed");
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver) {
      // Any driver of the toolkit's major release will do.
      lacks(text("a driver for CUDA ", CUDART_VERSION / 1000, ".0 or later, and this one is for ",
                 release_of(driver)));
    }
    if (status == cudaErrorNoDevice) lacks("a GPU. There is a driver, but no GPU is visible to it");
    check(status, "starting (a process forked after CUDA was used cannot use it)");
    const int gpu = index ? *index : current_gpu();
    if (gpu >= count) {
      throw std::runtime_error(text("device='cuda:", gpu, "' names no GPU. This process sees ",
                                    count,
                                    ", numbered from 0. CUDA_VISIBLE_DEVICES may hide others."));
    }
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu), "starting");
    check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu), "starting");
    if (major * 10 + minor < 75) {
      lacks(text("a GPU of compute capability 7.5 or later, and GPU ", gpu, " has ", major, ".",
                 minor));
    }
  }

  int current_gpu() override { return cuda::current_gpu(); }

  void set_current_gpu(int index) override {
    if (index != current_gpu()) check(cudaSetDevice(index), "choosing a GPU");
  }

  void explain(const DeviceShapJob& job) override { cuda::explain(job); }

  std::vector<ColumnSample> summarize_columns(const TableView& table,
                                              std::span<const Feature> features) override {
    return cuda::summarize_columns(table, features);
  }

  void copy_rows(const TableView& table, std::span<const RowId> rows,
                 std::span<const size_t> offsets, std::span<char> out) override {
    cuda::copy_rows(table, rows, offsets, out);
  }

  void download(const DeviceBins& bins, BinWriter write) override {
    download_bins(static_cast<const Bins&>(bins), write);
  }

  std::unique_ptr<DerivedBins> widen(std::unique_ptr<DeviceBins> base, const Binning& widened,
                                     std::span<const ColumnId> kept) override {
    return cuda::widen(std::move(base), widened, kept);
  }

  std::unique_ptr<DeviceBins> upload(const BinTable& table, BinReader read) override {
    return std::make_unique<Bins>(table, read);
  }

  std::unique_ptr<DeviceBins> bin(const TableView& table, const Binning& binning) override {
    return std::make_unique<Bins>(table, binning);
  }

  void reusing_memory(FunctionRef<void()> work) override {
    const MemoryCache cache;
    work();
  }

  void require_memory(const EngineInputs& inputs, MemoryNeeds needs) override {
    const size_t bytes = memory_needed(inputs, needs);
    if (bytes > free_memory()) run_out_of_memory("this fit", bytes);
  }

  std::unique_ptr<Engine> make_engine(DeviceEngineInputs inputs) override {
    return cuda::make_engine(std::move(inputs));
  }

  std::unique_ptr<DevicePredictor> make_predictor(FrozenModel model,
                                                  const FlatTrees& flat) override {
    return cuda::make_predictor(std::move(model), flat);
  }
};

}  // namespace
}  // namespace sapwood::cuda

extern "C" [[gnu::visibility("default")]] sapwood::Device* sapwood_cuda_device(
    const char* version) {
  static sapwood::cuda::CudaDevice device;
  return std::strcmp(version, SAPWOOD_VERSION) == 0 ? &device : nullptr;
}
