"""The `otel-capture report` command. Only its command line and its JSON are public.

Data flows one way: `files` (bytes to text), `otlp` (text to calls), `links` (calls to their parents),
`conversations` (parents to trees), `summary` (trees to totals), then `terminal`, `json_output` or `page`.
"""
