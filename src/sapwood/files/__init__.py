"""Data files, for the command line and for `Dataset.from_parquet`."""
