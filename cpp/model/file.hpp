// The model file. docs/file-format.md gives its layout.
//
// It holds nothing about when or where the model was trained, so equal models are equal bytes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/model.hpp"

namespace sapwood {

inline constexpr uint32_t kFormatVersion = 6;

// Loading a model of version 4 or earlier adds this setting, holding that version, and saving keeps
// it. It tells readers to parse text cells as that version did in training.
inline constexpr const char* kFirstFormatSetting = "first_format";

// Among the settings of a booster that was trained with offsets.
inline constexpr const char* kOffsetSetting = "offset";

std::string to_bytes(const Model& model);

// Throws InvalidInput unless the bytes are one whole, undamaged model.
FrozenModel from_bytes(std::string_view bytes);

// Serializes trees alone, for another worker of the same fit. They are not validated.
std::string trees_to_bytes(std::span<const Tree> trees);
std::vector<Tree> trees_from_bytes(std::string_view bytes);

void save(const Model& model, const std::filesystem::path& path);
FrozenModel load(const std::filesystem::path& path);

}  // namespace sapwood
