"""Check, compile, run and emulate XLA models from Python."""
from ._command import Error, command
from ._compare import Comparison, compare
from ._compile import Program, compile, load
from ._check import Finding, Report, check
from ._emulate import Emulation, EmulationReport, emulate

__all__ = ["Comparison", "Emulation", "EmulationReport", "Error", "Finding", "Program", "Report",
           "check", "command", "compare", "compile", "emulate", "load"]
