"""Megatron. Importing this imports torch, and not yet Megatron."""

from .adapters.megatron import Loader, provider

__all__ = ["Loader", "provider"]
