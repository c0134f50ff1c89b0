// The handle of a fit's settings.
#pragma once

#include "capi/workers.hpp"
#include "model/model.hpp"

struct sapwood_settings {
  std::string family;
  sapwood::Parameters values = {};
  sapwood::FrozenModel earlier = {};  // for a warm start
  sapwood_progress progress = nullptr;
  void* user = nullptr;
  sapwood::capi::Membership workers = {};
};
