"""Short comparisons to run, read and copy: `python -m comparisons.scripts.fixed` and so on."""
