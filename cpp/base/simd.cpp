#include "base/simd.hpp"

#include <cstdlib>

#include "base/error.hpp"

namespace sapwood {

std::string_view name_of(Isa isa) {
  return isa == Isa::kAvx512 ? "avx512" : isa == Isa::kAvx2 ? "avx2" : "portable";
}

Isa widest_isa() {
#ifdef SAPWOOD_X86_KERNELS
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return Isa::kPortable;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
#else
  return Isa::kPortable;
#endif
}

Isa chosen_isa() {
  const char* asked = std::getenv("SAPWOOD_SIMD");
  if (asked == nullptr || *asked == '\0') return widest_isa();
  for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512}) {
    if (name_of(isa) != asked) continue;
    if (isa > widest_isa()) {
      fail("SAPWOOD_SIMD is '", asked, "', but this CPU runs nothing wider than '",
           name_of(widest_isa()), "'.");
    }
    return isa;
  }
  fail("SAPWOOD_SIMD is '", asked, "'. Set it to avx512, avx2 or portable, or unset it.");
}

}  // namespace sapwood
