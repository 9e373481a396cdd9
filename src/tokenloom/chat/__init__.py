"""Prepares a chat template for the engine, which renders conversations with it and traces every character."""

from .probing import Findings, examine
from .sources import template_sources, token_variables
from .template import CompiledTemplate, Fallback

__all__ = ["CompiledTemplate", "Fallback", "Findings", "examine", "template_sources", "token_variables"]
