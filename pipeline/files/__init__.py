"""The one place where users' files are read and written."""

from pipeline.files.options import FileOptions
from pipeline.files.reading import read_table
from pipeline.files.writing import check_writable, write_table

__all__ = ["FileOptions", "check_writable", "read_table", "write_table"]
