"""Confidence as control flow."""
