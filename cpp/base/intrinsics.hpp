// The x86 vector intrinsics, for kernels compiled with AVX2 or wider.
#pragma once

#ifdef __AVX2__
// GCC 12 warns of the operands that its own intrinsics leave undefined on purpose.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif
