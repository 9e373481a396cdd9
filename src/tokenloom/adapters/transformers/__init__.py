"""The `transformers` Trainer."""
