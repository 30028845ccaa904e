"""The judge applied to a regression: the three comparisons, mistakes, calibration, exhibits."""
