"""Benchmarks beside peers. Run one with `scripts/benchmark NAME`, on a quiet machine."""
