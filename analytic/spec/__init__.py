"""What a model is. Both sides of a comparison start here, and share nothing else."""
