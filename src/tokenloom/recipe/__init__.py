"""A loader's settings: their classes, their checks and their files. Nothing here touches data."""
