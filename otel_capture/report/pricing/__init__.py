"""The prices of models, and what one call cost.

Read `prices.py` first: it finds a call's rates. They come from the user's own prices, which `price_file.py`
reads, or from `list_prices.py`. `costs.py` turns rates into dollars.
"""
