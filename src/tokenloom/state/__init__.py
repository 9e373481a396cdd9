"""A loader's position: its saved form, and the rules for going on from one. It reads no data."""
