"""What `Generate` makes records from."""

from beam_patterns.io.synthetic import gen

__all__ = ["gen"]
