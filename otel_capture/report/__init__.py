"""The `otel-capture` command. Only its command line and its JSON are public.

Data flows one way. `loader` turns files into OTLP records, through `files`, `documents` or `streaming`, and
`formats`. `audit` looks for prose in those. For the report, `spans` makes them calls, `links` gives each its
parent, `verdicts` and `prices` its use of the cache and its rates, and `conversations` its tree. `summary`
adds `rankings` and totals, for `terminal`, `json_output` or `page`.
"""
