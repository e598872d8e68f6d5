"""A real SDK logger provider whose exporter was added first."""

import traceback
from importlib import import_module

from otel_capture.sdk.logs import logs_module

api, sdk = logs_module("opentelemetry"), logs_module("opentelemetry.sdk")
export = import_module(f"{sdk.__name__}.export")


class Logs:
    def __init__(self, **options):
        self.exporter = export.InMemoryLogRecordExporter()
        self.provider = sdk.LoggerProvider(shutdown_on_exit=False, **options)
        self._exported = []
        # As the exporter gets it: what a later processor does to the record is too late.
        self.exporter.export = lambda batch: self._exported.extend((r.log_record, r.to_json()) for r in batch)
        self.provider.add_log_record_processor(export.SimpleLogRecordProcessor(self.exporter))

    def emit(self, body, scope="application", **fields):
        self.provider.get_logger(scope).emit(body=body, **fields)

    def error(self, body, error):
        attributes = {
            "exception.type": type(error).__name__,
            "exception.message": str(error),
            "exception.stacktrace": "".join(traceback.format_exception(error)),
        }
        self.emit(body, attributes=attributes, severity_number=api.SeverityNumber.ERROR)

    def records(self):
        return [record for record, _ in self._exported]

    def text(self):
        return "".join(text for _, text in self._exported)
