/* Sapwood's C API, for C99 and later. docs/embedding.md is its manual.
 *
 * - Later releases only add to it. Handles are opaque, and no constant changes its value.
 * - A function that can fail returns a status. On failure it creates no handle, and changes none
 *   unless it says so. sapwood_last_error() has the cause. No exception leaves the library.
 * - Any number of threads may share a handle that they pass as const. A model is always const.
 * - Text is UTF-8. Pass SAPWOOD_UNTIL_NUL as the length of a NUL-terminated string. Text that a
 *   model returns ends in NUL and lives as long as the model; `length`, unless NULL, gets its size.
 * - Each `size` is the capacity of `out`, in doubles. It is an error if that is too small.
 * - Freeing NULL does nothing.
 */
#ifndef SAPWOOD_SAPWOOD_H_
#define SAPWOOD_SAPWOOD_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define SAPWOOD_API __attribute__((visibility("default")))
#else
#define SAPWOOD_API
#endif

#define SAPWOOD_UNTIL_NUL SIZE_MAX

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sapwood_model sapwood_model;
typedef struct sapwood_row sapwood_row;
typedef struct sapwood_table sapwood_table;
typedef struct sapwood_settings sapwood_settings;

/* ---- Status ---------------------------------------------------------------------------------- */

/* Treat a status that you do not know as a failure. */
typedef int sapwood_status;
enum {
  SAPWOOD_OK = 0,
  SAPWOOD_INVALID_INPUT = 1, /* an argument, a value, a setting, or the contents of a file */
  SAPWOOD_OUT_OF_MEMORY = 2,
  SAPWOOD_FILE_ERROR = 3, /* the system could not read or write a file */
  SAPWOOD_CANCELLED = 4,
  SAPWOOD_INTERNAL_ERROR = 5,
  SAPWOOD_EXCHANGE_ERROR = 6 /* the function given to sapwood_settings_set_workers failed */
};

/* The cause of this thread's latest failure. The text is valid until the thread's next failure. */
SAPWOOD_API const char* sapwood_last_error(void);

/* The library's release, such as "0.1.0". */
SAPWOOD_API const char* sapwood_version(void);

/* ---- Models ---------------------------------------------------------------------------------- */

SAPWOOD_API sapwood_status sapwood_model_load(const char* path, const sapwood_model** model);

/* The model keeps no reference to the bytes. */
SAPWOOD_API sapwood_status sapwood_model_from_bytes(const void* bytes, size_t length,
                                                    const sapwood_model** model);

/* Replaces the file atomically, so a reader finds the old model or the new one. */
SAPWOOD_API sapwood_status sapwood_model_save(const sapwood_model* model, const char* path);

/* The bytes that sapwood_model_save would write. Free them with sapwood_bytes_free. */
SAPWOOD_API sapwood_status sapwood_model_to_bytes(const sapwood_model* model, void** bytes,
                                                  size_t* length);
SAPWOOD_API void sapwood_bytes_free(void* bytes);

/* Models are reference-counted: retain adds a reference and returns its argument, and free drops
 * one. A new model has one reference. */
SAPWOOD_API const sapwood_model* sapwood_model_retain(const sapwood_model* model);
SAPWOOD_API void sapwood_model_free(const sapwood_model* model);

/* ---- Model properties ------------------------------------------------------------------------
 * For a NULL model or an index out of range, these return NULL or 0, or -1 for a kind. */

typedef int sapwood_kind;
enum {
  SAPWOOD_NUMBER = 0,
  SAPWOOD_TIMESTAMP = 1,       /* nanoseconds since 1970, with no time zone */
  SAPWOOD_ZONED_TIMESTAMP = 2, /* nanoseconds since 1970 in UTC */
  SAPWOOD_DURATION = 3,        /* nanoseconds */
  SAPWOOD_TEXT = 4,            /* categories named by text */
  SAPWOOD_NUMBER_CATEGORY = 5, /* categories named by numbers, such as ids */
  SAPWOOD_FREE_TEXT = 6        /* text whose words the model reads; it has no levels */
};

typedef int sapwood_output;
enum {
  SAPWOOD_PREDICTIONS = 0, /* each target's value, or the probability of each class */
  SAPWOOD_RAW_SCORES = 1   /* what the trees give, before the link function */
};

/* Such as "gradient_boosting" or "random_forest". */
SAPWOOD_API const char* sapwood_model_family(const sapwood_model* model);
SAPWOOD_API size_t sapwood_model_tree_count(const sapwood_model* model);

/* The number of outputs for each row. */
SAPWOOD_API size_t sapwood_model_width(const sapwood_model* model, sapwood_output output);

/* A model that was trained without names calls its columns "x0", "x1" and so on. */
SAPWOOD_API size_t sapwood_model_column_count(const sapwood_model* model);
SAPWOOD_API int sapwood_model_has_names(const sapwood_model* model);
SAPWOOD_API const char* sapwood_model_column_name(const sapwood_model* model, size_t column,
                                                  size_t* length);
SAPWOOD_API sapwood_kind sapwood_model_column_kind(const sapwood_model* model, size_t column);
SAPWOOD_API sapwood_status sapwood_model_find_column(const sapwood_model* model, const char* name,
                                                     size_t length, size_t* column);

/* A column's categories. */
SAPWOOD_API size_t sapwood_model_level_count(const sapwood_model* model, size_t column);
SAPWOOD_API const char* sapwood_model_level(const sapwood_model* model, size_t column, size_t level,
                                            size_t* length);

/* A classifier's classes, in the order of its predictions. For other models the count is 0. */
SAPWOOD_API size_t sapwood_model_class_count(const sapwood_model* model, size_t target);
SAPWOOD_API const char* sapwood_model_class(const sapwood_model* model, size_t target, size_t index,
                                            size_t* length);

/* Whether it was trained with offsets, and so needs them to predict. */
SAPWOOD_API int sapwood_model_needs_offsets(const sapwood_model* model);

/* A metric's value after each round of training, such as "validation_log_loss". */
SAPWOOD_API const double* sapwood_model_history(const sapwood_model* model, const char* name,
                                                size_t* count);

/* ---- Single rows -----------------------------------------------------------------------------
 * A row has a value for each of its model's columns, and scratch space for predicting. Keep one
 * for each thread. Once it is made, no call on it that succeeds allocates or takes a lock. */

/* Every value starts as missing. The row retains the model. */
SAPWOOD_API sapwood_status sapwood_row_new(const sapwood_model* model, sapwood_row** row);
SAPWOOD_API void sapwood_row_free(sapwood_row* row);

/* Makes every value missing, and removes the offsets. Predicting leaves both as they were set. */
SAPWOOD_API void sapwood_row_clear(sapwood_row* row);

/* A text column takes text, and every other kind takes numbers. A time also takes text, such as
 * "2024-03-31T09:30:00+02:00". NaN and NULL are missing in any column, and so is a category that
 * the model has not seen. A refused value leaves its column missing. */
SAPWOOD_API sapwood_status sapwood_row_set_number(sapwood_row* row, size_t column, double value);
SAPWOOD_API sapwood_status sapwood_row_set_integer(sapwood_row* row, size_t column, int64_t value);
SAPWOOD_API sapwood_status sapwood_row_set_unsigned(sapwood_row* row, size_t column,
                                                    uint64_t value);
SAPWOOD_API sapwood_status sapwood_row_set_text(sapwood_row* row, size_t column, const char* value,
                                                size_t length);

/* Sets every column. Pass NaN for text columns, and set those afterwards. */
SAPWOOD_API sapwood_status sapwood_row_set_doubles(sapwood_row* row, const double* values,
                                                   size_t count);
SAPWOOD_API sapwood_status sapwood_row_set_floats(sapwood_row* row, const float* values,
                                                  size_t count);

/* For a booster: a number to add to each raw score. */
SAPWOOD_API sapwood_status sapwood_row_set_offsets(sapwood_row* row, const double* offsets,
                                                   size_t count);

/* Writes sapwood_model_width() numbers. */
SAPWOOD_API sapwood_status sapwood_row_predict(sapwood_row* row, sapwood_output output, double* out,
                                               size_t size);

/* ---- Tables ----------------------------------------------------------------------------------
 * A table BORROWS the values of sapwood_table_add_numbers and sapwood_table_add_matrix, and the
 * mask of sapwood_table_set_missing. They must outlive it. It copies everything else.
 *
 * Either every column has a name or none has. If both the table and the model have names, columns
 * are matched by them; otherwise by position. */

typedef int sapwood_type;
enum {
  SAPWOOD_FLOAT64 = 0,
  SAPWOOD_FLOAT32 = 1,
  SAPWOOD_INT8 = 2,
  SAPWOOD_INT16 = 3,
  SAPWOOD_INT32 = 4,
  SAPWOOD_INT64 = 5,
  SAPWOOD_UINT8 = 6,
  SAPWOOD_UINT16 = 7,
  SAPWOOD_UINT32 = 8,
  SAPWOOD_UINT64 = 9
};

typedef int sapwood_layout;
enum { SAPWOOD_BY_ROW = 0, SAPWOOD_BY_COLUMN = 1 };

SAPWOOD_API sapwood_status sapwood_table_new(size_t rows, sapwood_table** table);
SAPWOOD_API void sapwood_table_free(sapwood_table* table);

/* One column, in which NaN is missing. `name` may be NULL. `stride` is the bytes from one value to
 * the next, or 0 if they are adjacent. */
SAPWOOD_API sapwood_status sapwood_table_add_numbers(sapwood_table* table, const char* name,
                                                     sapwood_type type, const void* values,
                                                     size_t stride);

/* One column of categories, dates or free text, in which NULL is missing. `lengths` may be NULL if
 * all end in NUL. */
SAPWOOD_API sapwood_status sapwood_table_add_text(sapwood_table* table, const char* name,
                                                  const char* const* values, const size_t* lengths);

/* The same, as indices into a list of `count` distinct levels. A negative code is missing. */
SAPWOOD_API sapwood_status sapwood_table_add_dictionary(sapwood_table* table, const char* name,
                                                        const int32_t* codes,
                                                        const char* const* levels,
                                                        const size_t* lengths, size_t count);

/* Marks a dictionary's levels as running from lowest to highest, as Arrow's ordered flag does.
 * Training then splits the column by threshold. Predicting matches levels by name in any case. */
SAPWOOD_API sapwood_status sapwood_table_set_ordered(sapwood_table* table, size_t column);

/* Several columns of numbers, with no names. */
SAPWOOD_API sapwood_status sapwood_table_add_matrix(sapwood_table* table, size_t columns,
                                                    sapwood_layout layout, sapwood_type type,
                                                    const void* values);

/* The same from a CSR matrix (by row) or a CSC matrix (by column). Row or column i has the entries
 * from starts[i] up to starts[i + 1], in any order. Repeats are summed, and other cells are 0.
 * Values are of 64-bit or 32-bit floats; `starts` and `indices` are both INT32 or both INT64. */
SAPWOOD_API sapwood_status sapwood_table_add_sparse(sapwood_table* table, size_t columns,
                                                    sapwood_layout layout, sapwood_type type,
                                                    const void* values, sapwood_type index_type,
                                                    const void* indices, const void* starts);

SAPWOOD_API sapwood_status sapwood_table_set_name(sapwood_table* table, size_t column,
                                                  const char* name);

/* Marks a column's numbers as categories or, if they are INT64, as times. For a column of text,
 * SAPWOOD_TEXT says that it is categories, so that training looks for no dates or words in it. */
SAPWOOD_API sapwood_status sapwood_table_set_kind(sapwood_table* table, size_t column,
                                                  sapwood_kind kind);

/* The zone in which training takes the calendar parts of a SAPWOOD_ZONED_TIMESTAMP column; UTC if
 * none is given. `transitions` has `count` ascending instants, in seconds since 1970. `offsets` has
 * count + 1 offsets in seconds east of UTC: the one before the first instant, and one from each. */
SAPWOOD_API sapwood_status sapwood_table_set_time_zone(sapwood_table* table, size_t column,
                                                       const int64_t* transitions,
                                                       const int32_t* offsets, size_t count);

/* `marks` has a byte for each row of a dense column, and is nonzero where the value is missing. */
SAPWOOD_API sapwood_status sapwood_table_set_missing(sapwood_table* table, size_t column,
                                                     const uint8_t* marks);

/* For a booster: `count` numbers for each row in turn, one to add to each raw score. */
SAPWOOD_API sapwood_status sapwood_table_set_offsets(sapwood_table* table, const double* offsets,
                                                     size_t count);

/* The per-row inputs of training. Targets make a regressor, labels a classifier, and a target with
 * queries a ranker. Add several targets, or several columns of labels, to learn them together. A
 * row of weight 0 is ignored. */
SAPWOOD_API sapwood_status sapwood_table_add_target(sapwood_table* table, const double* values);
SAPWOOD_API sapwood_status sapwood_table_add_labels(sapwood_table* table, const int64_t* labels);
SAPWOOD_API sapwood_status sapwood_table_add_text_labels(sapwood_table* table,
                                                         const char* const* labels,
                                                         const size_t* lengths);
SAPWOOD_API sapwood_status sapwood_table_set_weights(sapwood_table* table, const double* weights);
SAPWOOD_API sapwood_status sapwood_table_set_queries(sapwood_table* table, const int64_t* queries);

/* Rows of one group, such as a customer's, are held out together, and rows of a later time are held
 * out before earlier ones. Only the order of the times matters. Neither is a column of the model:
 * to learn from the time, add it as a column too. A validation table needs neither. */
SAPWOOD_API sapwood_status sapwood_table_set_groups(sapwood_table* table, const int64_t* groups);
SAPWOOD_API sapwood_status sapwood_table_set_text_groups(sapwood_table* table,
                                                         const char* const* groups,
                                                         const size_t* lengths);
SAPWOOD_API sapwood_status sapwood_table_set_time(sapwood_table* table, const int64_t* time);

/* ---- Predicting and explaining tables --------------------------------------------------------
 * `threads` is the most to use, or 0 for all usable cores. It changes no result. */

/* Writes sapwood_model_width() numbers for each row in turn. */
SAPWOOD_API sapwood_status sapwood_predict(const sapwood_model* model, const sapwood_table* table,
                                           sapwood_output output, size_t threads, double* out,
                                           size_t size);

/* Writes SHAP values by row, column of the model, and raw score. With the expected values they add
 * up to the raw scores, minus any offsets. They are interventional over the rows of `background`,
 * or path-dependent if that is NULL. */
SAPWOOD_API sapwood_status sapwood_explain(const sapwood_model* model, const sapwood_table* table,
                                           const sapwood_table* background, size_t threads,
                                           double* out, size_t size);

/* Writes SHAP's expected value for each raw score. */
SAPWOOD_API sapwood_status sapwood_expected_values(const sapwood_model* model,
                                                   const sapwood_table* background, size_t threads,
                                                   double* out, size_t size);

/* ---- Training -------------------------------------------------------------------------------- */

/* `family` is "gradient_boosting", "id3", "c45", "cart", "chaid", "random_forest", "extra_trees",
 * "bagging", "adaboost", "deep_forest" or "scanner". */
SAPWOOD_API sapwood_status sapwood_settings_new(const char* family, sapwood_settings** settings);
SAPWOOD_API void sapwood_settings_free(sapwood_settings* settings);

/* Settings have the names and defaults of the Python estimators. Text is read as a value is written
 * in Python, but with no quotes: "6", "0.5", "True", "None", "sqrt", "[1, 0, -1]". Whether a name
 * and its value suit the family and the data is checked by sapwood_train. */
SAPWOOD_API sapwood_status sapwood_settings_set(sapwood_settings* settings, const char* name,
                                                const char* value);
SAPWOOD_API sapwood_status sapwood_settings_set_integer(sapwood_settings* settings,
                                                        const char* name, int64_t value);
SAPWOOD_API sapwood_status sapwood_settings_set_real(sapwood_settings* settings, const char* name,
                                                     double value);

/* For a booster, a forest or bagging: training adds to this model's rounds or trees, until there
 * are n_estimators in all. The settings keep a reference to it. NULL trains a new model. */
SAPWOOD_API sapwood_status sapwood_settings_set_warm_start(sapwood_settings* settings,
                                                           const sapwood_model* model);

/* Called often, on the thread that called sapwood_train, with the number of rounds or trees done.
 * Before the first is done, including during hyperparameter tuning, it gets 0 of 1. A deep forest's
 * total is unknown, and is given as 0. A nonzero return value cancels the training. */
typedef int (*sapwood_progress)(void* user, size_t done, size_t total);
SAPWOOD_API sapwood_status sapwood_settings_set_progress(sapwood_settings* settings,
                                                         sapwood_progress progress, void* user);

/* As MPI_Alltoallv on bytes: sends send_sizes[r] bytes to each worker r, this one included, and
 * receives receive_sizes[r] from it. In both buffers the parts lie end to end, in rank order. Every
 * worker makes the same series of calls, on the thread that called sapwood_train. A nonzero return
 * value is a failure: there are no more calls, and the caller must unblock the other workers. */
typedef int (*sapwood_exchange)(void* user, const void* send, const size_t* send_sizes,
                                void* receive, const size_t* receive_sizes);

/* For a booster: makes this worker `rank` of `size`, counting from 0. Each calls sapwood_train with
 * its own rows, and gets the model of all their rows, joined in rank order. If one fails, all do.
 * If `size` is 1, `exchange` is never called, and may be NULL. */
SAPWOOD_API sapwood_status sapwood_settings_set_workers(sapwood_settings* settings, size_t rank,
                                                        size_t size, sapwood_exchange exchange,
                                                        void* user);

/* `validation` is NULL, or rows that a booster scores after each round. */
SAPWOOD_API sapwood_status sapwood_train(const sapwood_settings* settings,
                                         const sapwood_table* training,
                                         const sapwood_table* validation,
                                         const sapwood_model** model);

#ifdef __cplusplus
}
#endif

#endif /* SAPWOOD_SAPWOOD_H_ */
