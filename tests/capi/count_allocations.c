/* Prints how often making a row allocates, and then how often using it does, for each model.
 * It stands in front of glibc's allocator, which C++'s operator new calls too. */
#include <math.h>
#include <sapwood/sapwood.h>
#include <stdio.h>
#include <stdlib.h>

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void*, size_t),
    *__libc_memalign(size_t, size_t);

static volatile size_t allocations;

void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* old, size_t size) { return ++allocations, __libc_realloc(old, size); }
void* aligned_alloc(size_t align, size_t size) {
  return ++allocations, __libc_memalign(align, size);
}

enum { MOST = 64 };

static void check(sapwood_status status) {
  if (status == SAPWOOD_OK) return;
  fprintf(stderr, "%s\n", sapwood_last_error());
  exit(1);
}

/* Each call in turn, with known, unknown and missing values. */
static void use(const sapwood_model* model, sapwood_row* row, size_t turn) {
  const size_t columns = sapwood_model_column_count(model);
  double doubles[MOST] = {0}, out[MOST];
  float floats[MOST];
  sapwood_row_clear(row);
  if (sapwood_model_needs_offsets(model)) check(sapwood_row_set_offsets(row, doubles, 1));
  for (size_t i = 0; i < MOST; ++i) doubles[i] = floats[i] = NAN;
  check(sapwood_row_set_doubles(row, doubles, columns));
  check(sapwood_row_set_floats(row, floats, columns));
  for (size_t column = 0; column < columns; ++column) {
    const char* level = sapwood_model_level(model, column, turn % 4, NULL);
    if ((turn >> column) % 2 == 0) continue;
    if (sapwood_model_column_kind(model, column) == SAPWOOD_TEXT) {
      level = level ? level : "a level that is unknown, and too long for a small string";
      check(sapwood_row_set_text(row, column, level, SAPWOOD_UNTIL_NUL));
    } else if (sapwood_model_column_kind(model, column) == SAPWOOD_FREE_TEXT) {
      static char text[1 << 16];
      for (size_t i = 0; i < sizeof text; ++i) text[i] = "Win CAF\xc3\x89 now "[i % 14];
      check(sapwood_row_set_text(row, column, text, turn % 3 == 0 ? sizeof text : turn));
    } else {
      check(sapwood_row_set_integer(row, column, 17));
      check(sapwood_row_set_unsigned(row, column, 17));
      check(sapwood_row_set_number(row, column, (double)(turn % 7) / 2));
    }
  }
  check(sapwood_row_predict(row, SAPWOOD_PREDICTIONS, out, MOST));
  check(sapwood_row_predict(row, SAPWOOD_RAW_SCORES, out, MOST));
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const sapwood_model* model;
    sapwood_row* row;
    check(sapwood_model_load(argv[i], &model));
    allocations = 0;
    check(sapwood_row_new(model, &row));
    const size_t in_making = allocations;
    for (size_t turn = 0; turn < 100; ++turn) use(model, row, turn);
    printf("%zu %zu\n", in_making, allocations - in_making);
    sapwood_row_free(row);
    sapwood_model_free(model);
  }
  return 0;
}
