"""Data files as DuckDB reads them, for the command line and for `Dataset.from_parquet`."""
