"""A model call as the report knows it, and the errors of the commands.

Read `calls.py` first. Every other folder of the report builds on this one.
"""
