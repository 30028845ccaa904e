"""Draws against any exact distribution. It knows neither PyMC nor regression."""
