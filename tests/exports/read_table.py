"""Reads an exported table with DuckDB, and prints its types and totals as JSON.

Usage: read_table.py TABLE [PAGE], where PAGE is a manual page whose SQL examples are to be run too.
"""

import json
import re
import sys
from pathlib import Path

import duckdb

table = duckdb.sql(f"FROM '{sys.argv[1]}'")
totals = duckdb.sql(
    """
    SELECT path, layer, op, sum(calls), sum(bytes) FROM "table"
    WHERE errno = 0 AND op IN ('read', 'write') GROUP BY ALL
    """
)
opens = table.filter("call = 'MPI_File_open'").order("rank")
page = Path(sys.argv[2]).read_text() if len(sys.argv) > 2 else ""
queries = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
summary = {
    "types": dict(zip(table.columns, map(str, table.types), strict=True)),
    "totals": totals.fetchall(),
    "opens": [dict(zip(table.columns, row, strict=True)) for row in opens.fetchall()],
    "backwards": len(table.filter('"end" < start')),
    "answers": [len(duckdb.sql(query).fetchall()) for query in queries],
}
json.dump(summary, sys.stdout)
