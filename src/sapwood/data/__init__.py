"""The input layer: from the caller's tables and targets to what the core reads."""
