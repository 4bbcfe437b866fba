"""Parquet, ORC and Avro."""
