"""The ways in and out: other libraries' formats to a TF.js model, and back."""

from .convert import ConvertResult, convert
from .export import ExportResult, export

__all__ = ["ConvertResult", "ExportResult", "convert", "export"]
