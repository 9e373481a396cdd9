"""Bytes from URLs, buckets and the Hugging Face Hub. Not a public interface."""
