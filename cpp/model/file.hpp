// The model file. docs/file-format.md gives its layout.
//
// It holds nothing about when or where the model was trained, so equal models are equal bytes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/model.hpp"

namespace sapwood {

inline constexpr uint32_t kFormatVersion = 5;

// A model of version 4 or before gains this setting, with that version, and keeps it when it is
// saved again. Its text cells must go on being read as they were in training.
inline constexpr const char* kFirstFormatSetting = "first_format";

std::string to_bytes(const Model& model);

// Throws InvalidInput unless the bytes are one whole, undamaged model.
FrozenModel from_bytes(std::string_view bytes);

// Trees alone, for another worker of the same fit. They are not checked.
std::string trees_to_bytes(std::span<const Tree> trees);
std::vector<Tree> trees_from_bytes(std::string_view bytes);

void save(const Model& model, const std::filesystem::path& path);
FrozenModel load(const std::filesystem::path& path);

}  // namespace sapwood
