"""LightGBM's parameters, objectives and metrics: their aliases, and what they are in Sapwood."""

from sapwood.interop._params import alias_table

ALIASES = alias_table("""
config config_file;
task task_type;
objective objective_type app application loss;
boosting boosting_type boost;
data train train_data train_data_file data_filename;
valid test valid_data valid_data_file test_data test_data_file valid_filenames;
num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds
    num_boost_round n_estimators max_iter;
learning_rate shrinkage_rate eta;
num_leaves num_leaf max_leaves max_leaf max_leaf_nodes;
tree_learner tree tree_type tree_learner_type;
num_threads num_thread nthread nthreads n_jobs;
device_type device;
seed random_seed random_state;
histogram_pool_size hist_pool_size;
min_data_in_leaf min_data_per_leaf min_data min_child_samples min_samples_leaf;
min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian min_child_weight;
bagging_fraction sub_row subsample bagging;
pos_bagging_fraction pos_sub_row pos_subsample pos_bagging;
neg_bagging_fraction neg_sub_row neg_subsample neg_bagging;
bagging_freq subsample_freq;
bagging_seed bagging_fraction_seed;
feature_fraction sub_feature colsample_bytree;
feature_fraction_bynode sub_feature_bynode colsample_bynode;
extra_trees extra_tree;
early_stopping_round early_stopping_rounds early_stopping n_iter_no_change;
max_delta_step max_tree_output max_leaf_output;
lambda_l1 reg_alpha l1_regularization;
lambda_l2 reg_lambda lambda l2_regularization;
min_gain_to_split min_split_gain;
drop_rate rate_drop;
top_k topk;
monotone_constraints mc monotone_constraint monotonic_cst;
monotone_constraints_method monotone_constraining_method mc_method;
monotone_penalty monotone_splits_penalty ms_penalty mc_penalty;
feature_contri feature_contrib fc fp feature_penalty;
forcedsplits_filename fs forced_splits_filename forced_splits_file forced_splits;
verbosity verbose;
input_model model_input model_in;
output_model model_output model_out;
snapshot_freq save_period;
linear_tree linear_trees;
max_bin max_bins;
bin_construct_sample_cnt subsample_for_bin;
data_random_seed data_seed;
is_enable_sparse is_sparse enable_sparse sparse;
enable_bundle is_enable_bundle bundle;
pre_partition is_pre_partition;
two_round two_round_loading use_two_round_loading;
header has_header;
label_column label;
weight_column weight;
group_column group group_id query_column query query_id;
ignore_column ignore_feature blacklist;
categorical_feature cat_feature categorical_column cat_column categorical_features;
save_binary is_save_binary is_save_binary_file;
predict_raw_score is_predict_raw_score predict_rawscore raw_score;
predict_leaf_index is_predict_leaf_index leaf_index;
predict_contrib is_predict_contrib contrib;
output_result predict_result prediction_result predict_name prediction_name pred_name name_pred;
convert_model convert_model_file;
num_class num_classes;
is_unbalance unbalance unbalanced_sets;
metric metrics metric_types;
metric_freq output_freq;
is_provide_training_metric training_metric is_training_metric train_metric;
eval_at ndcg_eval_at ndcg_at map_eval_at map_at;
num_machines num_machine;
local_listen_port local_port port;
machine_list_filename machine_list_file machine_list mlist;
machines workers nodes;
""")

# Ignored: they only affect LightGBM's speed or logging, or tune a feature that is itself refused.
INERT = """
tree_learner top_k deterministic force_col_wise force_row_wise histogram_pool_size verbosity
is_enable_sparse enable_bundle feature_pre_filter two_round pre_partition precise_float_parser
bin_construct_sample_cnt data_random_seed objective_seed extra_seed saved_feature_importance_type
metric_freq is_provide_training_metric auc_mu_weights fair_c linear_lambda refit_decay_rate
cegb_tradeoff num_grad_quant_bins quant_train_renew_leaf stochastic_rounding use_quantized_grad
local_listen_port time_out machine_list_filename machines gpu_platform_id gpu_use_dp
predict_disable_shape_check pred_early_stop_freq pred_early_stop_margin importance_type silent
"""

OBJECTIVES = alias_table("""
regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse;
regression_l1 l1 mean_absolute_error mae;
multiclass softmax;
multiclassova multiclass_ova ova ovr;
cross_entropy xentropy;
cross_entropy_lambda xentlambda;
mape mean_absolute_percentage_error;
rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart;
""")

LOSSES = {
    "regression": "squared_error",
    "regression_l1": "absolute_error",
    "huber": "huber_gradient",
    "quantile": "quantile",
    "poisson": "poisson",
    "gamma": "gamma",
    "tweedie": "tweedie",
    "binary": "log_loss",
    "cross_entropy": "log_loss",
    "multiclass": "log_loss",
    "lambdarank": "lambdarank",
}

# Sapwood's name is first. An error rate is logged as accuracy, and a likelihood as deviance.
METRICS = alias_table("""
mean_squared_error l2 mse regression regression_l2;
root_mean_squared_error rmse l2_root;
mean_absolute_error l1 mae regression_l1;
mean_floored_percentage_error mape mean_absolute_percentage_error;
mean_poisson_deviance poisson;
mean_gamma_deviance gamma gamma_deviance;
mean_tweedie_deviance tweedie;
mean_pinball_loss quantile;
huber_loss huber;
r2;
log_loss binary_logloss binary multi_logloss multiclass softmax cross_entropy xentropy;
accuracy binary_error multi_error;
roc_auc auc;
average_precision;
ndcg lambdarank rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart;
map mean_average_precision;
""")
NO_METRIC = ("none", "null", "na", "custom")


def canonical_name(key: str) -> str:
    """The main name of a parameter, given any of its names."""
    return ALIASES.get(key, key)
