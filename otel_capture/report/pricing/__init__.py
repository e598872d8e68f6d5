"""The prices of models, and what the input of one call cost.

Read `prices.py` first: it finds a call's rates. `costs.py` turns those into dollars, and `price_file.py`
reads the user's own prices.
"""
