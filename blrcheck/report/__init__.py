"""The report. It draws a `Run`, and needs nothing else.

Start with `page`, which fills `page.html` with `tables` and the figures of the `catalogue`. Those
use `lookup` to find their values, `caveats` for their captions, and one `style`.
"""
