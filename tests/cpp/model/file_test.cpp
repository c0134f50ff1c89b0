#include "model/file.hpp"

#include <cstring>

#include "support/derived_model.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/models.hpp"
#include "support/rng.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

constexpr size_t kVersionAt = 8, kLengthAt = 12, kHeaderBytes = 20;

Model small_model() { return random_model({{0}, {4}, {5, true, 2}}, 1); }

// A regressor with two bands for its first output, and one for each of the others.
Model model_with_statistics_and_calibration() {
  Model model = random_model_with_statistics({{4}, {5}}, 1);
  model.classes.clear();
  model.link = Link::kIdentity;
  const std::vector errors{-1.0, 2.0}, shares{0.25, 0.75};
  model.calibration.bands = {{0, 0.5, errors, shares}};
  for (const uint32_t output : {0, 1, 2})
    model.calibration.bands.push_back({output, kInfinity, errors, shares});
  return model;
}

// Its scales share its transforms, or have one of their own.
Model model_with_scales() {
  Model model = model_with_statistics_and_calibration(), scale = model;
  scale.link = Link::kExponential;
  scale.calibration = {};
  scale.trees.erase(scale.trees.begin() + 1, scale.trees.end());
  model.known_calibration = {model.calibration.bands, freeze(scale)};
  scale.derived.add(SeenValues{{0}, {1, 2}});
  model.calibration.scale = freeze(scale);
  return model;
}

// CRC-32, a bit at a time.
uint32_t plain_checksum(std::string_view bytes) {
  uint32_t crc = ~0u;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
  }
  return ~crc;
}

// Puts the right length and checksum in a file.
std::string resealed(std::string bytes) {
  const uint64_t length = bytes.size();
  std::memcpy(&bytes[kLengthAt], &length, sizeof length);
  const uint32_t crc = plain_checksum({bytes.data(), length - 4});
  std::memcpy(&bytes[length - 4], &crc, sizeof crc);
  return bytes;
}

TEST(a_saved_model_loads_as_it_was) {
  const Model model = random_model({{0}, {30}, {300, false, 3}, {40, true, 2}}, 2);
  const ScratchFolder folder;
  save(model, folder.path() / "model");
  const FrozenModel loaded = load(folder.path() / "model");
  CHECK(to_bytes(*loaded) == to_bytes(model));
  CHECK(loaded->schema == model.schema && loaded->settings == model.settings);
  CHECK(loaded->family == model.family && loaded->link == model.link &&
        loaded->history == model.history);
  CHECK(loaded->classes == model.classes);
  CHECK_EQ(loaded->trees[3].node_notes.at("impurity")[1], 0.25);
  CHECK_EQ(loaded->trees[3].rule_notes.at(kAdjustedAgreement)[1], 0.5);
  CHECK_ITEMS(feature_gains(*loaded), feature_gains(model));
  CHECK_EQ(loaded->trees[1].nodes()[5].facts.rows, model.trees[1].nodes()[5].facts.rows);
  const Table rows = random_rows(model.schema, 300, 3);
  CHECK_ITEMS(raw_scores(*loaded, rows.view()), raw_scores(model, rows.view()));
}

TEST(a_schema_s_marks_load_as_they_were) {
  Model model;
  model.base_scores = {0};
  model.schema.add_plain(3);
  model.schema.features.push_back({"x3", ColumnKind::kText, 0, {"low", "high"}, true});
  model.schema.features.push_back({"x4"});
  model.schema.set_origin(1, 0x1p60);
  const Schema loaded = from_bytes(to_bytes(model))->schema;
  CHECK(loaded == model.schema && loaded.features[3].ordered);
  CHECK(loaded.features.is_shared(0) && loaded.features.is_shared(4));
  CHECK(loaded.name(1) == "x1" && loaded.name(4) == "x4");
  CHECK_ITEMS(origins_in(loaded), std::vector<double>({0, 0x1p60, 0, 0, 0}));
  model.schema.named = true;
  CHECK_THROWS(InvalidInput, "lacks its name", from_bytes(to_bytes(model)));
}

TEST(the_checksum_is_the_standard_crc_32) {
  CHECK_EQ(plain_checksum("123456789"), 0xcbf43926);
  const std::string bytes = to_bytes(small_model());
  CHECK(resealed(bytes) == bytes);
}

TEST(a_file_of_any_other_length_is_refused) {
  const std::string bytes = to_bytes(small_model());
  for (size_t length = 0; length < bytes.size(); ++length) {
    const Note note(length, " bytes");
    const std::string cut = bytes.substr(0, length);
    CHECK_THROWS(InvalidInput, "model file", from_bytes(cut));
    if (length >= kHeaderBytes + 4)
      CHECK_THROWS(InvalidInput, "damaged", from_bytes(resealed(cut)));
  }
  CHECK_THROWS(InvalidInput, "damaged", from_bytes(bytes + '\0'));
  CHECK_THROWS(InvalidInput, "bytes to spare", from_bytes(resealed(bytes + '\0')));
}

TEST(a_file_with_any_byte_changed_is_refused) {
  const std::string bytes = to_bytes(small_model());
  for (size_t at = 0; at < bytes.size(); ++at) {
    const Note note("byte ", at);
    for (const int change : {0x01, 0x80, 0xff}) {
      std::string changed = bytes;
      changed[at] = static_cast<char>(changed[at] ^ change);
      CHECK_THROWS(InvalidInput, "model file", from_bytes(changed));
    }
  }
}

TEST(a_newer_or_foreign_file_is_refused_as_such) {
  std::string bytes = to_bytes(small_model());
  ++bytes[kVersionAt];
  CHECK_THROWS(InvalidInput, "Upgrade Sapwood", from_bytes(resealed(bytes)));
  const ScratchFolder folder;
  CHECK_THROWS(InvalidInput, "not a Sapwood model", load(folder.write("table.csv", "a,b\n1,2\n")));
}

TEST(statistics_and_calibration_load_as_they_were) {
  const Model model = model_with_statistics_and_calibration();
  const FrozenModel loaded = from_bytes(to_bytes(model));
  CHECK(to_bytes(*loaded) == to_bytes(model) && loaded->derived == model.derived);
  CHECK_EQ(loaded->calibration.bands[0].top, 0.5);
  CHECK_EQ(loaded->calibration.bands[3].output, 2);
  CHECK_ITEMS(loaded->calibration.bands[3].errors, model.calibration.bands[3].errors);
  CHECK_ITEMS(loaded->calibration.bands[3].shares, model.calibration.bands[3].shares);
}

TEST(scales_load_as_they_were) {
  const Model model = model_with_scales();
  const FrozenModel loaded = from_bytes(to_bytes(model));
  CHECK(to_bytes(*loaded) == to_bytes(model));
  for (const auto field : {&Model::calibration, &Model::known_calibration}) {
    const Model &found = *((*loaded).*field).scale, &wanted = *(model.*field).scale;
    CHECK(found.derived == wanted.derived);
    const Table rows = random_rows(model.schema, 40, 1);
    CHECK_ITEMS(raw_scores(found, rows.view()), raw_scores(wanted, rows.view()));
  }
}

void check_refused(const char* message, std::initializer_list<void (*)(Model&)> faults) {
  size_t number = 0;
  for (const auto fault : faults) {
    const Note note("fault ", number++);
    Model model = model_with_statistics_and_calibration();
    fault(model);
    CHECK_THROWS(InvalidInput, message, from_bytes(to_bytes(model)));
  }
}

using AllStatistics = std::vector<TargetStatistics>;

void edit_statistics(Model& model, void (*edit)(AllStatistics&)) {
  AllStatistics all = model.derived.all_of_kind<TargetStatistics>();
  edit(all);
  model.derived = {};
  for (const TargetStatistics& statistics : all) model.derived.add(statistics);
}

TEST(damaged_statistics_are_refused) {
  void (*const faults[])(AllStatistics&) = {
      [](AllStatistics& s) { s[0].inputs.first = 0; },
      [](AllStatistics& s) { s[0].inputs.first = 5; },
      [](AllStatistics& s) { s[2].inputs.second = 1; },
      [](AllStatistics& s) { s[2].inputs.second = 5; },
      [](AllStatistics& s) { s[3].starts.clear(); },
      [](AllStatistics& s) { s[3].starts[0] = 1; },
      [](AllStatistics& s) { s[3].starts[1] = 9999; },
      [](AllStatistics& s) { ++s[3].starts.back(); },
      [](AllStatistics& s) { s[3].second_codes[0] = s[3].second_codes[1]; },
      [](AllStatistics& s) { s[0].values.clear(); },
      [](AllStatistics& s) { s[3].values.push_back(0); },
      [](AllStatistics& s) { s[3].values.resize(3 * (s[3].cells() + 1)); },
      [](AllStatistics& s) { s[3].values[2] = float(kNaN); }};
  for (size_t number = 0; const auto fault : faults) {
    const Note note("fault ", number++);
    Model model = model_with_statistics_and_calibration();
    edit_statistics(model, fault);
    CHECK_THROWS(InvalidInput, "statistics do not fit", from_bytes(to_bytes(model)));
  }
}

TEST(trees_that_misuse_derived_columns_are_refused) {
  check_refused("cannot have derived columns", {[](Model& m) { m.slopes.resize(15); }});
  check_refused("damaged", {[](Model& m) { m.derived = {}; }});
}

TEST(damaged_calibration_is_refused) {
  check_refused(
      "calibration does not match",
      {[](Model& m) { m.calibration.bands.pop_back(); },
       [](Model& m) {
         m.calibration.bands.push_back(m.calibration.bands[3]), ++m.calibration.bands[4].output;
       },
       [](Model& m) { m.calibration.bands[0].output = 1; },
       [](Model& m) { m.calibration.bands[0].top = kNaN; },
       [](Model& m) { m.calibration.bands[1].top = 0.25; },
       [](Model& m) { m.calibration.bands[3].top = 7; },
       [](Model& m) { m.calibration.bands[1].errors = m.calibration.bands[1].shares = {}; },
       [](Model& m) { m.calibration.bands[1].errors.push_back(3); },
       [](Model& m) { m.calibration.bands[1].errors[0] = 3; },
       [](Model& m) { m.calibration.bands[1].errors[1] = kInfinity; },
       [](Model& m) { m.calibration.bands[1].shares[0] = 0; },
       [](Model& m) { m.calibration.bands[1].shares[0] = 0.8; },
       [](Model& m) { m.calibration.bands[1].shares[1] = 1; },
       [](Model& m) { m.known_calibration.scale = model_with_scales().calibration.scale; },
       [](Model& m) { m.known_calibration.bands = {m.calibration.bands[0]}; },
       [](Model& m) { m.classes = {numbered_classes(3)}; }});

  // A file cannot hold a scale of another kind, so that is refused before it is saved.
  Model model = model_with_statistics_and_calibration();
  model.calibration.scale = freeze(model);
  CHECK_THROWS(InvalidInput, "calibration does not match", freeze(model));
}

// A model that loads must predict the same by both methods. The sanitizers check the rest.
bool loads_and_predicts(const std::string& bytes) {
  FrozenModel model;
  try {
    model = from_bytes(bytes);
  } catch (const InvalidInput&) {
    return false;
  }
  const Table rows = random_rows(model->schema, 40, 1);
  const std::vector<std::string_view> texts(40, "Win cash now");
  TableView table = rows.view();
  for (size_t id = 0; id < table.columns.size(); ++id) {
    if (model->schema.features[id].kind == ColumnKind::kFreeText)
      table.columns.edit(id) = ColumnView::of_texts(texts.data());
  }
  const std::vector<double> few = raw_scores(*model, {5, table.columns});
  const std::vector<double> all = raw_scores(*model, table);
  CHECK_ITEMS(few, std::span(all).first(few.size()));
  return true;
}

void check_damage(const std::string& bytes) {
  Rng rng(4);
  size_t tried = 0, loaded = 0;
  for (size_t at = kHeaderBytes; at < bytes.size() - 4; ++at) {
    for (const int value : {0, 1, 2, 0x7f, 0xff, bytes[at] + 1, static_cast<int>(rng.below(256))}) {
      const Note note("byte ", at, " set to ", value);
      std::string changed = bytes;
      changed[at] = static_cast<char>(value);
      if (rng.chance(0.2)) changed.insert(at, rng.below(5), '\xff');  // makes a count huge
      ++tried;
      loaded += loads_and_predicts(resealed(changed));
    }
  }
  CHECK(0 < loaded && loaded < tried);
}

TEST(damage_under_a_correct_checksum_is_refused_or_harmless) {
  check_damage(to_bytes(small_model()));
  check_damage(to_bytes(derived_model(std::vector(5, TreeShape{4}))));
  check_damage(to_bytes(model_with_scales()));
}

}  // namespace
}  // namespace sapwood::test
