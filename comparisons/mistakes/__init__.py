"""The usual mistakes in a regression: `diagnosing` tries on failed draws each of the `suspects`."""
