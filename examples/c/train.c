/* Trains a forest on a small table, explains its first row, and saves it.
 *
 *     cc train.c -o train $(pkg-config --cflags --libs sapwood)
 *     ./train MODEL
 */
#include <math.h>
#include <sapwood/sapwood.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 8, COLUMNS = 2, CLASSES = 2 };

static const char* const outlook[ROWS] = {"sunny", "sunny", "rain",  "rain",
                                          "cloud", NULL,    "sunny", "cloud"};
static const double humidity[ROWS] = {85, 90, 96, 70, 65, 80, 70, NAN};
static const char* const play[ROWS] = {"no", "no", "no", "yes", "yes", "yes", "yes", "yes"};

static void check(sapwood_status status) {
  if (status == SAPWOOD_OK) return;
  fprintf(stderr, "%s\n", sapwood_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  sapwood_table* table;
  sapwood_settings* settings;
  const sapwood_model* model;
  double effects[ROWS][COLUMNS][CLASSES];
  if (argc != 2) {
    fprintf(stderr, "usage: train MODEL\n");
    return 2;
  }

  check(sapwood_table_new(ROWS, &table));
  check(sapwood_table_add_text(table, "outlook", outlook, NULL));
  check(sapwood_table_add_numbers(table, "humidity", SAPWOOD_FLOAT64, humidity, 0));
  check(sapwood_table_add_text_labels(table, play, NULL));

  check(sapwood_settings_new("random_forest", &settings));
  check(sapwood_settings_set(settings, "n_estimators", "50"));
  check(sapwood_settings_set(settings, "max_depth", "3"));
  check(sapwood_train(settings, table, NULL, &model));
  check(sapwood_model_save(model, argv[1]));

  check(sapwood_explain(model, table, NULL, 0, &effects[0][0][0], ROWS * COLUMNS * CLASSES));
  for (size_t column = 0; column < COLUMNS; ++column) {
    printf("%s adds %.6f to the chance of %s\n", sapwood_model_column_name(model, column, NULL),
           effects[0][column][1], sapwood_model_class(model, 0, 1, NULL));
  }

  sapwood_model_free(model);
  sapwood_settings_free(settings);
  sapwood_table_free(table);
  return 0;
}
