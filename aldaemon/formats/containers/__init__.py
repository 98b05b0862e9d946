"""From bytes to records: CSV, JSON, Excel, Parquet, CoNLL and RIS."""
