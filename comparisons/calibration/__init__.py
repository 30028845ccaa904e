"""Simulation-based calibration, which needs no exact answer.

Start with `simulating`. It runs in `parallel`, and keeps what is finished in `journals`.
"""
