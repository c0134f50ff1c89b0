/* The time that one row takes through the C API, from passing its values to having its answer.
 *
 *     cc -O2 benchmarks/row_latency.c -o row_latency $(pkg-config --cflags --libs sapwood)
 *     ./row_latency MODEL [ROWS]
 *
 * ROWS is a file of raw doubles, row by row, as NumPy's tofile writes them. In a text column the
 * number is a place among the model's levels, and the level's text is what is passed. With no file,
 * numbers are about normal and levels uniform. Rows differ, so that their paths cannot be learnt.
 */
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <sapwood/sapwood.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_ROWS = 10000, PASSES = 21 };

typedef struct {
  size_t column, length;
  const char* start;
} Text;

static void require(int holds, const char* cause) {
  if (holds) return;
  fprintf(stderr, "%s\n", cause);
  exit(1);
}

static void check(sapwood_status status) {
  if (status != SAPWOOD_OK) require(0, sapwood_last_error());
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double made_up(const sapwood_model* model, size_t column) {
  const size_t levels = sapwood_model_level_count(model, column);
  double sum = -6;
  if (levels > 0) {
    const size_t level = (size_t)rand() % levels;
    if (sapwood_model_column_kind(model, column) == SAPWOOD_TEXT) return (double)level;
    return atof(sapwood_model_level(model, column, level, NULL));
  }
  for (int i = 0; i < 12; ++i) sum += rand() / (double)RAND_MAX;
  return sum;
}

int main(int argc, char** argv) {
  const sapwood_model* model;
  sapwood_row* row;
  require(argc == 2 || argc == 3, "usage: row_latency MODEL [ROWS]");
  check(sapwood_model_load(argv[1], &model));
  check(sapwood_row_new(model, &row));
  const size_t columns = sapwood_model_column_count(model);
  const size_t width = sapwood_model_width(model, SAPWOOD_PREDICTIONS);
  double* values = calloc(MOST_ROWS * columns, sizeof *values);
  Text* texts = calloc(MOST_ROWS * columns, sizeof *texts);
  double* answer = calloc(width, sizeof *answer);
  require(values && texts && answer, "there is not enough memory.");

  size_t rows = MOST_ROWS, text_count = 0;
  if (argc == 3) {
    FILE* file = fopen(argv[2], "rb");
    rows = file ? fread(values, columns * sizeof *values, MOST_ROWS, file) : 0;
    require(rows > 0, "no row could be read from that file.");
    fclose(file);
  }
  for (size_t i = 0; i < rows * columns; ++i) {
    if (argc == 2) values[i] = made_up(model, i % columns);
    if (sapwood_model_column_kind(model, i % columns) != SAPWOOD_TEXT) continue;
    Text* text = &texts[text_count++];
    text->column = i % columns;
    if (values[i] >= 0 && values[i] < 4e9)
      text->start = sapwood_model_level(model, text->column, (size_t)values[i], &text->length);
    values[i] = NAN;
  }

  const size_t texts_per_row = text_count / rows;
  double times[PASSES], total = 0;
  for (int pass = 0; pass < PASSES; ++pass) {
    const double start = seconds();
    const Text* text = texts;
    for (size_t i = 0; i < rows; ++i) {
      check(sapwood_row_set_doubles(row, values + i * columns, columns));
      for (size_t j = 0; j < texts_per_row; ++j, ++text)
        check(sapwood_row_set_text(row, text->column, text->start, text->length));
      check(sapwood_row_predict(row, SAPWOOD_PREDICTIONS, answer, width));
      total += answer[0];
    }
    times[pass] = (seconds() - start) * 1e6 / (double)rows;
  }
  qsort(times, PASSES, sizeof *times, ascending);
  printf("%zu trees, %zu columns: %.3f microseconds a row (median of %d passes; best %.3f)\n",
         sapwood_model_tree_count(model), columns, times[PASSES / 2], PASSES, times[0]);
  printf("mean of the first prediction: %.6f\n", total / (double)(rows * PASSES));

  free(answer);
  free(texts);
  free(values);
  sapwood_row_free(row);
  sapwood_model_free(model);
  return 0;
}
