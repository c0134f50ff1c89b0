// Finds rows that describe one *entity*, such as a customer or a shop, by the columns that they
// agree on. Those columns are its *key*.
//
// The key is the set of columns whose groups best predict each other's residuals. Interactions of
// ordinary columns do that too. So rows whose keys merely come close must be unrelated, and a key
// of several columns must repeat far more often than it does once each column is shuffled.
#pragma once

#include "train/residual_table.hpp"

namespace sapwood::train {

struct Entities {
  RowNumbers groups;
  std::vector<FeatureId> key;
  FeatureId id;  // a column that tells the entities apart on its own, or kNone
  double explained;
};

std::optional<Entities> find_entities(Context& context, const ResidualTable& table);

}  // namespace sapwood::train
