"""Rewrite docs/scale.md, or the parts of it that are named: calls, unusual, rows."""

import sys

from benchmarks.pages import publish
from benchmarks.scale.calls import call_table
from benchmarks.scale.rows import row_table
from benchmarks.scale.unusual import unusual_table

if __name__ == "__main__":
    parts = {"calls": call_table, "unusual": unusual_table, "rows": row_table}
    publish("scale.md", parts, sys.argv[1:])
