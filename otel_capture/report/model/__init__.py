"""A model call as the report knows it, checked attribute values, and the errors of the commands.

Read `calls.py` first. Every other folder of the report builds on this one.
"""
