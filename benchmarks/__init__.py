"""The measurements behind the tables in docs/. Start with `speed`, `study` and `samplers`."""
