"""Bytes from URLs, buckets and the Hugging Face Hub. Not a public interface.

`ranges.RangeReader` reads any of them. The libraries are slow to import, so import a module when it is used.
"""
