/* Scores rows one at a time.
 *
 *     cc score.c -o score $(pkg-config --cflags --libs sapwood)
 *     ./score MODEL < rows.tsv
 *
 * The input has tabs between its cells, and the columns' names on its first line. An empty cell is
 * missing. The output has a line of predictions for each row.
 */
#define _POSIX_C_SOURCE 200809L /* for getline */

#include <errno.h>
#include <sapwood/sapwood.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t line_number;

static void stop(const char* cause) {
  if (line_number > 0) fprintf(stderr, "line %zu: ", line_number);
  fprintf(stderr, "%s\n", cause);
  exit(1);
}

static void check(sapwood_status status) {
  if (status != SAPWOOD_OK) stop(sapwood_last_error());
}

/* Reads a line, and cuts it into `count` cells. Returns 0 at the end of the input. */
static int read_cells(char** line, size_t* room, char** cells, size_t count) {
  if (getline(line, room, stdin) < 0) return 0;
  ++line_number;
  char* cell = *line;
  cell[strcspn(cell, "\r\n")] = '\0';
  for (size_t i = 0; i < count; ++i) {
    cells[i] = cell;
    cell += strcspn(cell, "\t");
    if ((*cell == '\t') != (i + 1 < count)) stop("each of the model's columns needs one cell.");
    *cell++ = '\0';
  }
  return 1;
}

static void set_cell(const sapwood_model* model, sapwood_row* row, size_t column,
                     const char* cell) {
  char* end;
  if (*cell == '\0') return;
  if (sapwood_model_column_kind(model, column) == SAPWOOD_TEXT) {
    check(sapwood_row_set_text(row, column, cell, SAPWOOD_UNTIL_NUL));
    return;
  }
  errno = 0;
  const long long whole = strtoll(cell, &end, 10); /* a double would round ids and nanoseconds */
  if (*end == '\0' && errno == 0) {
    check(sapwood_row_set_integer(row, column, whole));
    return;
  }
  const double real = strtod(cell, &end);
  if (*end != '\0') stop("a cell that should hold a number does not.");
  check(sapwood_row_set_number(row, column, real));
}

int main(int argc, char** argv) {
  const sapwood_model* model;
  sapwood_row* row;
  if (argc != 2) stop("usage: score MODEL < rows.tsv");
  check(sapwood_model_load(argv[1], &model));
  check(sapwood_row_new(model, &row));

  const size_t count = sapwood_model_column_count(model);
  const size_t width = sapwood_model_width(model, SAPWOOD_PREDICTIONS);
  char** cells = calloc(count, sizeof *cells);
  size_t* columns = calloc(count, sizeof *columns);
  double* answer = calloc(width, sizeof *answer);
  char* line = NULL;
  size_t room = 0;
  if (!cells || !columns || !answer) stop("there is not enough memory.");

  if (!read_cells(&line, &room, cells, count)) stop("the input is empty.");
  for (size_t i = 0; i < count; ++i) {
    check(sapwood_model_find_column(model, cells[i], SAPWOOD_UNTIL_NUL, &columns[i]));
    for (size_t j = 0; j < i; ++j) {
      if (columns[j] == columns[i]) stop("a column is named twice.");
    }
  }
  while (read_cells(&line, &room, cells, count)) {
    sapwood_row_clear(row);
    for (size_t i = 0; i < count; ++i) set_cell(model, row, columns[i], cells[i]);
    check(sapwood_row_predict(row, SAPWOOD_PREDICTIONS, answer, width));
    for (size_t k = 0; k < width; ++k) printf("%.17g%c", answer[k], k + 1 < width ? '\t' : '\n');
  }

  free(line);
  free(answer);
  free(columns);
  free(cells);
  sapwood_row_free(row);
  sapwood_model_free(model);
  return 0;
}
