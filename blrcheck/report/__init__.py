"""The report: figures, their sentences, and the page. It draws a `Run`, and needs nothing else."""
