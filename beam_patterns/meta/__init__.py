"""Metapatterns: patterns about other patterns, and about whole jobs."""
