"""What comes in and goes out: formulas, priors as typed, JSON and the run folder."""
