#include "capi/agreement.hpp"

#include "model/fields.hpp"
#include "model/file.hpp"

namespace sapwood::capi {
namespace {

Parameters terms_of(const sapwood_settings& settings, const sapwood_table& training,
                    const sapwood_table* validation) {
  Parameters terms = settings.values;
  terms.erase("n_jobs");
  terms["the family"] = settings.family;
  const auto presence = [](bool is_given) { return std::string(is_given ? "given" : "not given"); };
  if (settings.earlier)
    terms["the hash of the warm start's model"] =
        text(std::hash<std::string>()(to_bytes(*settings.earlier)));
  terms["a validation table"] = presence(validation != nullptr);
  const auto add_parts = [&](const sapwood_table& table, const char* of) {
    terms[text("the list of queries", of)] = presence(table.queries.has_value());
    terms[text("the count of columns", of)] = text(table.columns.size());
    terms[text("the count of targets", of)] = text(table.targets.size());
    terms[text("the count of columns of labels", of)] = text(table.labels.size());
    terms[text("the count of offsets for each row", of)] = text(table.offsets_per_row);
  };
  add_parts(training, "");
  terms["the list of groups"] =
      training.text_groups ? "given as text" : presence(training.groups.has_value());
  terms["the list of times"] = presence(training.time.has_value());
  if (validation) add_parts(*validation, " in the validation table");
  for (size_t i = 0; i < training.columns.size(); ++i) {
    if (const auto& name = training.columns[i].name)
      terms[text("the name of column ", i)] = text("'", *name, "'");
    if (const auto& levels = training.columns[i].levels; levels && levels->ordered) {
      std::string order;
      for (const std::string& level : levels->names)
        order += text(order.empty() ? "'" : " < '", level, "'");
      terms[text("the order of column ", i)] = order;
    }
  }
  for (size_t i = 0; i < training.labels.size(); ++i) {
    terms[text("the type of column ", i, " of labels")] =
        std::string(training.labels[i].levels ? "text" : "int64");
  }
  return terms;
}

// A term's value for an error message. Text is not quoted.
std::string term(const Parameters& terms, const std::string& name) {
  const auto found = terms.find(name);
  if (found == terms.end()) return "not set";
  const auto* words = std::get_if<std::string>(&found->second);
  return words ? *words : shown(found->second);
}

}  // namespace

void require_agreement(Communicator& workers, const sapwood_settings& settings,
                       const sapwood_table& training, const sapwood_table* validation) {
  if (workers.size() == 1) return;
  const Parameters own = terms_of(settings, training, validation);
  ByteWriter out;
  if (workers.rank() == 0) write(out, own);
  const std::vector<Message> all = workers.allgather_messages(std::move(out.bytes()));
  ByteReader in(all[0]);
  const Parameters first = read_settings(in);
  for (const Parameters* terms : {&own, &first}) {
    for (const auto& [name, value] : *terms) {
      const std::string here = term(own, name), there = term(first, name);
      if (here != there)
        fail(name, " is ", here, " here, but ", there, " on worker 0. It must be the same on all.");
    }
  }
}

}  // namespace sapwood::capi
