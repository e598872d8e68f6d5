"""A real SDK logger provider whose exporter was added first."""

import logging
import traceback
from importlib import import_module

from otel_capture.processors.sdk.logs import logs_module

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
        self.emit(body, attributes=fields_of(error), severity_number=api.SeverityNumber.ERROR)

    def records(self):
        return [record for record, _ in self._exported]

    def text(self):
        return "".join(text for _, text in self._exported)


class Bridge(logging.Handler):
    """From Python's `logging` to the SDK, which no longer has a handler of its own."""

    def __init__(self, logs):
        super().__init__()
        self.logs = logs

    def emit(self, record):
        extra = {
            key: value for key, value in vars(record).items() if key not in vars(logging.makeLogRecord({}))
        }
        self.logs.emit(
            record.getMessage(),
            attributes=extra | (fields_of(record.exc_info[1]) if record.exc_info else {}),
            severity_number=api.SeverityNumber[record.levelname.removesuffix("ING")],
        )


def fields_of(error):
    return {
        "exception.type": type(error).__name__,
        "exception.message": str(error),
        "exception.stacktrace": "".join(traceback.format_exception(error)),
    }
