"""Runs programs under several allocators and reports how they compare."""
