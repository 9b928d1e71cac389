"""The one table reader, the titles that it knows, and the CSV writer.

pandas is imported only when a table is read.
"""

from covaria.files.tables import headers
from covaria.files.tables.reading import is_table, read_table
from covaria.files.tables.table import Table
from covaria.files.tables.text import read_text, write_table

__all__ = ["Table", "headers", "is_table", "read_table", "read_text", "write_table"]
