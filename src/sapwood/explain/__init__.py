"""Explanations of fitted models: tree text and plots, rules, TreeSHAP, importances and reports."""
