// The booster's view of derived columns: they are fitted before the first round and join the binned
// table, so every engine and every worker trains on them as on any other column.
#pragma once

#include "learn/boost_settings.hpp"
#include "learn/engine.hpp"
#include "model/model.hpp"

namespace sapwood {

class Device;

class DerivedTable {
 public:
  virtual ~DerivedTable() = default;

  // What the model needs to compute the columns at prediction time.
  virtual const DerivedColumns& derived() const = 0;

  // The same inputs, with binned tables that include the derived columns.
  virtual EngineInputs widened(const EngineInputs& inputs) const = 0;

  // The columns of the widened table that one tree, for this output, may split on. They obey the
  // rule for two-column transforms that Model::derived states.
  virtual std::vector<ColumnId> columns_for_tree(size_t output, RandomKey key) const = 0;
};

// Null if the settings ask for no derived columns. The rows are read once. A warm start keeps the
// transforms of the `earlier` model, whatever the rows are. `device` may be null.
std::unique_ptr<DerivedTable> make_derived_table(const EngineInputs& inputs,
                                                 const BoostSettings& settings,
                                                 const Model* earlier, Device* device);

}  // namespace sapwood
