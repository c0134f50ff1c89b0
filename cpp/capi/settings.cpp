#include "capi/settings.hpp"

#include "capi/model.hpp"
#include "train/families.hpp"
#include "train/setting_text.hpp"

using namespace sapwood;
using namespace sapwood::capi;

namespace {

// Far more than could be useful. The limit catches a negative number cast to size_t.
constexpr size_t kMostWorkers = 1 << 20;

template <class Make>
sapwood_status set(sapwood_settings* settings, const char* name, const Make& make) {
  return guarded([&] {
    given(settings, "settings")
        .values.insert_or_assign(std::string(given_text(name, "name")), Value(make()));
  });
}

}  // namespace

sapwood_status sapwood_settings_new(const char* family, sapwood_settings** settings) {
  return guarded_new(settings, [&] {
    const std::string name(given_text(family, "family"));
    train::find_family(name);
    return new sapwood_settings{name};
  });
}

void sapwood_settings_free(sapwood_settings* settings) { delete settings; }

sapwood_status sapwood_settings_set(sapwood_settings* settings, const char* name,
                                    const char* value) {
  return set(settings, name, [&] { return train::parse_value(given_text(value, "value")); });
}

sapwood_status sapwood_settings_set_integer(sapwood_settings* settings, const char* name,
                                            int64_t value) {
  return set(settings, name, [&] { return value; });
}

sapwood_status sapwood_settings_set_real(sapwood_settings* settings, const char* name,
                                         double value) {
  return set(settings, name, [&] { return value; });
}

sapwood_status sapwood_settings_set_warm_start(sapwood_settings* settings,
                                               const sapwood_model* model) {
  return guarded(
      [&] { given(settings, "settings").earlier = model ? model->predictor().frozen() : nullptr; });
}

sapwood_status sapwood_settings_set_progress(sapwood_settings* settings, sapwood_progress progress,
                                             void* user) {
  return guarded([&] {
    given(settings, "settings").progress = progress;
    settings->user = user;
  });
}

sapwood_status sapwood_settings_set_workers(sapwood_settings* settings, size_t rank, size_t size,
                                            sapwood_exchange exchange, void* user) {
  return guarded([&] {
    if (size == 0 || size > kMostWorkers)
      fail("size is ", size, ", but there must be from 1 to ", kMostWorkers, " workers.");
    if (rank >= size) fail("rank is ", rank, ", but it must be from 0 to ", size - 1, ".");
    if (size > 1 && exchange == nullptr) fail("exchange is NULL.");
    given(settings, "settings").workers = {rank, size, exchange, user};
  });
}
