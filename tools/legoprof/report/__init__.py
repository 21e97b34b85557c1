"""Presents boots as text, CSV, JSON, benchstat input or an HTML page."""
