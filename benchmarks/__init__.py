"""The measurements behind the tables in docs/. Start with `speed`, `study` and `samplers`."""

FIRST_SEED = 1_000_000  # the tests, and all tuning, use small ones
