"""Everyday regression by the Wilcoxon norm: for a table, and for a formula."""
