"""What a run leaves on disk.

Start with `run_folder`. `result_json` is its JSON, `committing` replaces its files in one step, and
`migration` completes an older one. `estimates_csv` holds a table too long for the page.
"""
