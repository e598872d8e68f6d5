"""What earlier calls tell about a call: its parent (`lineage/`), and why its prompt missed the `cache/`.

`ring/` keeps the text of recent calls, and only while the user has switched it on.
"""
