"""Read recorded runs, from any supported tool, as `Run`s."""

from hardwon.traces.documents import Document, read_documents
from hardwon.traces.files import TraceFile, scan
from hardwon.traces.run import Call, Run, Turn

__all__ = ["Call", "Document", "Run", "TraceFile", "Turn", "read_documents", "scan"]
