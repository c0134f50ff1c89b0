#include "train/text_sample.hpp"

#include <cmath>
#include <unordered_map>

#include "base/radix_sort.hpp"
#include "model/text_terms.hpp"
#include "train/folds.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kFolds = 5, kLeastSources = 3;
constexpr double kMaxSampleRows = 1 << 17, kMaxSampleBytes = 1 << 24;
constexpr size_t kMaxColumns = 64;
constexpr double kMaxShortWords = 6;
constexpr size_t kLeastCommonRows = 10;
constexpr size_t kQueryRun = 64;  // a ranker's rows are sampled in runs, to keep queries together

struct Fingerprint {
  uint64_t hash;
  uint32_t bytes;  // 0 for a missing text
};

std::string_view text_at(const TableView& batch, size_t row) {
  std::string_view found;
  read_texts(batch.columns[0], {row, row + 1}, &found);
  return found;
}

std::string folded(std::string_view raw) {
  return raw.data() ? std::string(FoldedText(raw).view()) : "";
}

std::vector<Fingerprint> fingerprints_of(Context& context, TableSource& source, Range column) {
  std::vector<Fingerprint> prints(source.rows());
  scan_checked(source, column, [&](const TableView& batch, size_t first) {
    context.for_each_run(batch.rows, 256, 1000, [&](Range some, size_t) {
      for (size_t row = some.begin; row < some.end; ++row) {
        const std::string each = folded(text_at(batch, row));
        prints[first + row] = {hash_of(each), static_cast<uint32_t>(each.size())};
      }
    });
  });
  return prints;
}

// Missing texts are sampled apart, so that they cannot crowd out the others.
std::vector<RowId> choose_rows(Communicator& workers, std::span<const Fingerprint> prints,
                               size_t run_length, RandomKey key) {
  int64_t totals[3] = {};
  auto& [missing, present, bytes] = totals;
  for (const Fingerprint& each : prints) ++(each.bytes ? present : missing), bytes += each.bytes;
  workers.allreduce_sum(totals);
  const double rate = std::min(kMaxSampleRows / double(present), kMaxSampleBytes / double(bytes));
  const RowSample samples[] = {row_sample(key, std::min(rate, kMaxSampleRows / double(missing))),
                               row_sample(key, rate)};
  const size_t before = workers.exclusive_scan(prints.size()).before;
  std::vector<RowId> chosen;
  for (RowId row = 0; row < prints.size(); ++row) {
    if (samples[prints[row].bytes > 0].draws(RowId((before + row) / run_length)))
      chosen.push_back(row);
  }
  return chosen;
}

// By group, period or query if the set has them, and otherwise at random.
RowNumbers folds_of_rows(Context& context, TrainingSet set, const RowMask& rows, size_t count,
                         uint64_t seed) {
  set.targets[0].classes = {};  // a Dataset has none to stratify by
  if (set.groups || set.time) return cross_fitting_folds(context, set, rows, kFolds, seed);
  const size_t before = context.communicator().exclusive_scan(count).before;
  RowNumbers units{std::vector<uint32_t>(count)};
  if (set.queries) {
    set.groups = set.queries;
    units = group_numbers(context.communicator(), set, rows);
  }
  const RandomKey key = random_key(seed, Purpose::kText, 1);
  for (size_t row = 0; row < count; ++row) {
    uint32_t& unit = units.of_row[row];
    unit = units.count >= kFolds ? unit % kFolds : key.draw_below(RowId(before + row), kFolds);
  }
  return {std::move(units.of_row), kFolds};
}

// Calls visit(batch, row of the batch, place in `chosen`) for each chosen row.
template <class Visit>
void scan_chosen(TableSource& source, Range columns, std::span<const RowId> chosen,
                 const Visit& visit) {
  size_t next = 0;
  scan_checked(source, columns, [&](const TableView& batch, size_t first) {
    for (; next < chosen.size() && chosen[next] < first + batch.rows; ++next)
      visit(batch, chosen[next] - first, next);
  });
}

void read_columns(TableSource& source, size_t count, std::span<const RowId> chosen,
                  std::span<TextRow> rows) {
  scan_chosen(source, {0, count}, chosen, [&](const TableView& batch, size_t row, size_t place) {
    for (const ColumnView& column : batch.columns) {
      double value;
      read_values(column, {row, row + 1}, 0, &value);
      rows[place].columns.push_back(static_cast<float>(std::isnan(value) ? -kInfinity : value));
    }
  });
}

std::vector<TextRow> gather_rows(Communicator& workers, std::vector<TextRow> rows) {
  if (workers.size() == 1) return rows;
  ByteWriter out;
  for (const TextRow& row : std::exchange(rows, {})) {
    out.string(row.text), out.fixed(row.weight), out.fixed(row.fold);
    out.count(row.group), out.count(row.query);
    out.array<double>(row.targets), out.array<float>(row.columns);
  }
  for (const Message& message : workers.allgather_messages(std::move(out.bytes()))) {
    for (ByteReader in(message); !in.at_end();) {
      rows.push_back({in.string(), in.fixed<double>(), in.fixed<uint8_t>(), in.count(), in.count(),
                      in.array<double>(), in.array<float>()});
    }
  }
  return rows;
}

bool has_short_texts(std::span<const TextRow> rows) {
  double words = 0, texts = 0;
  for (const TextRow& row : rows)
    words += count_words(row.text), texts += count_tokens(row.text) > 0;
  return words <= kMaxShortWords * texts;
}

// The places in the sample of the rows that have each text, by its hash.
using Copies = std::unordered_map<uint64_t, std::vector<uint32_t>>;

size_t median_copies(const Copies& copies) {
  std::vector<size_t> counts;
  for (const auto& [hash, places] : copies) counts.push_back(places.size());
  std::ranges::sort(counts);
  return counts.empty() ? 1 : counts[(counts.size() - 1) / 2];
}

// Whether a text is in too many rows to be one person's. Where most texts repeat, each person has
// several rows. People seldom agree on a long text.
bool is_common(size_t copies, size_t usual_copies, size_t rows, bool is_short) {
  if (copies < kLeastCommonRows) return false;
  return is_short ? copies > 4 * usual_copies || copies * 100 >= rows : copies * 20 >= rows;
}

size_t count_groups(const TextSample& sample, std::span<const uint32_t> places) {
  std::vector<uint32_t> groups;
  for (const uint32_t place : places) groups.push_back(sample.rows[place].group);
  keep_distinct(groups);
  return groups.size();
}

// Numbers each row's source by its first place in the sample. Returns the one fold that all the
// rows of each rare text must take: a row's label would otherwise reach its copies' scores.
std::unordered_map<uint64_t, uint8_t> relate_copies(TextSample& sample, bool has_groups) {
  std::vector<TextRow>& rows = sample.rows;
  Copies copies;
  std::unordered_map<uint32_t, uint32_t> first_of_group;
  size_t present = 0;
  for (uint32_t place = 0; place < rows.size(); ++place) {
    TextRow& row = rows[place];
    row.source = has_groups ? first_of_group.try_emplace(row.group, place).first->second : place;
    if (!row.text.empty()) copies[hash_of(row.text)].push_back(place), ++present;
  }
  sample.least_sources =
      std::min(kLeastSources, has_groups ? first_of_group.size() : kLeastSources);
  const size_t usual = median_copies(copies);
  std::unordered_map<uint64_t, uint8_t> folds;
  for (const auto& [hash, places] : copies) {
    const size_t count = places.size();
    const bool is_short =
        sample.has_short_texts && count_words(rows[places[0]].text) <= kMaxShortWords;
    const bool is_rare = has_groups ? count_groups(sample, places) < sample.least_sources
                                    : !is_common(count, usual, present, is_short);
    if (is_rare) folds[hash] = rows[places[hash % count]].fold;
    if (has_groups) continue;
    const size_t each =
        is_rare ? (is_short ? usual : count) : std::min(usual, count / kLeastCommonRows);
    for (size_t i = 0; i < count; ++i) rows[places[i]].source = places[i / each * each];
  }
  return folds;
}

}  // namespace

TextSample sample_texts(Context& context, const TrainingSet& set, const RowMask& rows,
                        TableSource& source, FeatureId column, uint64_t seed,
                        std::vector<uint8_t>& folds) {
  Communicator& workers = context.communicator();
  const Range text_column{column, column + size_t{1}};
  const std::vector<Fingerprint> prints = fingerprints_of(context, source, text_column);
  const RowNumbers drawn = folds_of_rows(context, set, rows, prints.size(), seed);
  const std::vector<RowId> chosen =
      choose_rows(workers, prints, set.queries ? kQueryRun : 1, random_key(seed, Purpose::kText));

  std::vector<TextRow> own;
  const std::vector<RowId> selected = selected_rows(rows, set.rows());
  scan_chosen(source, text_column, chosen, [&](const TableView& batch, size_t row, size_t place) {
    const RowId id = selected[chosen[place]];
    own.push_back({folded(text_at(batch, row)),
                   set.weight(id),
                   static_cast<uint8_t>(drawn.of_row[chosen[place]]),
                   set.groups ? (*set.groups)[id] : 0,
                   set.queries ? (*set.queries)[id] : 0,
                   {}});
    for (const Target& target : set.targets) own.back().targets.push_back(target.values[id]);
  });
  read_columns(source, std::min(set.table->columns().features.size(), kMaxColumns), chosen, own);

  TextSample sample{gather_rows(workers, std::move(own)), drawn.count};
  sample.has_queries = set.queries.has_value();
  sample.has_short_texts = has_short_texts(sample.rows);
  const auto rare_folds = relate_copies(sample, set.groups.has_value());
  const auto fold_of = [&](uint64_t hash, uint32_t otherwise) {
    const auto found = rare_folds.find(hash);
    return found == rare_folds.end() ? static_cast<uint8_t>(otherwise) : found->second;
  };
  folds.resize(prints.size());
  for (size_t row = 0; row < folds.size(); ++row)
    folds[row] = fold_of(prints[row].hash, drawn.of_row[row]);

  double mean_weight = 0;
  for (const TextRow& row : sample.rows) mean_weight += row.weight / double(sample.rows.size());
  for (uint32_t place = 0; TextRow& row : sample.rows) {
    row.fold = fold_of(hash_of(row.text), row.fold);
    row.weight /= mean_weight;
    sample.sources += row.source == place++;
  }
  std::ranges::stable_sort(sample.rows, {}, &TextRow::source);
  return sample;
}

}  // namespace sapwood::train
