"""Types, columns and their changes, rendered as Avro and DDL. No I/O."""
