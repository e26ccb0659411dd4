"""A run's report as one HTML page, which needs no script and no other file."""

from headrace.api.page.search import Point
from headrace.api.page.writing import notebook_page, write_page

__all__ = ["Point", "notebook_page", "write_page"]
