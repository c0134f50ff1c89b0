// A *blend*: the weighted sum of several boosters, its *members*, as one list of trees.
//
// Each member fits its own residuals, as if it were alone, and its trees are stored times its
// weight. The members take their rounds in turn, in proportion to their shares of the rounds. So
// the first rounds of a blend are a blend too, and it can be stopped and resumed as any booster.
#pragma once

#include "learn/boost_settings.hpp"

namespace sapwood {

inline constexpr size_t kMaxBlendMembers = 32;

// The settings of each member, or just `settings` if it is no blend. Throws if one is not valid.
std::vector<BoostSettings> settings_of_members(const BoostSettings& settings);

// Whose turn it is. It does not depend on the total number of rounds.
class BlendSchedule {
 public:
  explicit BlendSchedule(std::span<const BlendMember> members)
      : members_(members), done_(members.size()) {}

  // The member that is furthest behind its share, or 0 if there are none.
  size_t next() const;
  void advance();

 private:
  std::span<const BlendMember> members_;
  std::vector<size_t> done_;
};

}  // namespace sapwood
