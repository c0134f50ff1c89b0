#include "train/binned_dataset.hpp"

#include "learn/boost_settings.hpp"
#include "train/input_transforms.hpp"

namespace sapwood::train {

Dataset make_dataset(Context& context, TrainingSet set, DatasetRequest request) {
  InputTransforms::Request wanted{.settings = take_transform_settings(request.settings, true),
                                  .earlier = request.earlier};
  const Dataset* reference = request.reference;
  ParameterReader in(reference ? reference->settings : request.settings);
  const BinOptions options = read_bin_options(in);
  Dataset dataset{in.finish(), reference ? reference->binning : nullptr, {}, {}};

  TrainingSet fitted = set;
  if (reference) fitted.bins = {std::shared_ptr<void>(), reference};
  const InputTransforms transforms(context, fitted, wanted);
  if (reference) transforms.widen(context, set);
  const auto source = (reference ? set : fitted).table->read({}, transforms.schema());
  if (!reference) {
    Binning binning = choose_binning(context, *source, transforms.schema(), options);
    // A file does not mark the derived columns that are empty, and must give equal bins.
    binning.schema = fitted.table->widen(without_derived(std::move(binning.schema)));
    if (!request.cache.folders.empty()) binning = without_sparse_columns(std::move(binning));
    dataset.binning = std::make_shared<Binning>(std::move(binning));
  }
  dataset.table = std::make_shared<BinTable>(context, *source, *dataset.binning, request.cache);
  dataset.derived = transforms.for_schema(dataset.binning->schema);
  transforms.record(dataset.transform_settings);
  return dataset;
}

}  // namespace sapwood::train
