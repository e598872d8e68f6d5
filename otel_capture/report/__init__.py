"""The `otel-capture report` command. Only its command line and its JSON are public.

Data flows one way: `reader` (files to calls, through `files`, `documents`, `otlp` and `spans`), `links`
(calls to their parents), `conversations` (parents to trees), `summary` (trees to totals), and then
`terminal`, `json_output` or `page`.
"""
