"""Templates, number formatting, tables and charts. This package takes results and computes none."""
