// A table that has been binned once, for many fits, and its file. docs/file-format.md has the
// layout.
#pragma once

#include <filesystem>

#include "data/bin_table.hpp"
#include "model/model.hpp"

namespace sapwood {

inline constexpr uint32_t kDatasetVersion = 3;

struct Dataset {
  // A value for each row, such as its target or weight. With labels, a value is an index into them.
  struct Vector {
    std::string name;
    Classes labels;
    std::vector<double> values;
  };

  Parameters settings;
  std::shared_ptr<const Binning> binning;
  std::shared_ptr<const BinTable> table;
  std::vector<Vector> vectors;
  Parameters named_columns = {};  // which of the caller's columns gave the groups and the time

  // The transforms whose outputs are the binning's derived features, and the settings that asked
  // for them.
  DerivedColumns derived = {};
  Parameters transform_settings = {};
};

std::string to_bytes(const Dataset& dataset);

// Throws InvalidInput unless the bytes are one whole, undamaged dataset.
Dataset dataset_from_bytes(Context& context, std::string_view bytes);

Dataset load_dataset(Context& context, const std::filesystem::path& path);

// Every worker's rows, in rank order.
BinTable gather_table(Context& context, const BinTable& own);

// A 64-bit hash of each row's bins, for finding duplicate rows.
std::vector<uint64_t> row_hashes(const BinTable& table);

}  // namespace sapwood
