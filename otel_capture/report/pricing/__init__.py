"""The prices of models, and what one call cost.

Read `prices.py` first.
"""
