"""What a run leaves on disk.

Start with `run_folder`. `results` is its JSON, and `committing` replaces its files in one step.
"""
