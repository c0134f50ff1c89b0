// Run-time choice of instruction set.
//
// A file named *.simd.cpp is compiled once for each set. It keeps its functions in an anonymous
// namespace, and hands them out through a table of pointers: `Table::compiled<kCompiledIsa>()`.
// It calls only SAPWOOD_INLINE helpers, since any other inline function might be the copy that the
// linker keeps for the whole program.
#pragma once

#include <string_view>

namespace sapwood {

enum class Isa { kPortable, kAvx2, kAvx512 };

#ifdef SAPWOOD_ISA
inline constexpr Isa kCompiledIsa = Isa::SAPWOOD_ISA;
#endif

std::string_view name_of(Isa isa);

// The widest set that this CPU supports.
Isa widest_isa();

// The set named by SAPWOOD_SIMD, or else the widest.
Isa chosen_isa();

template <class Table>
Table kernels_for([[maybe_unused]] Isa isa) {
#ifdef SAPWOOD_X86_KERNELS
  if (isa == Isa::kAvx512) return Table::template compiled<Isa::kAvx512>();
  if (isa == Isa::kAvx2) return Table::template compiled<Isa::kAvx2>();
#endif
  return Table::template compiled<Isa::kPortable>();
}

}  // namespace sapwood
