"""Measuring pipelines on programs."""
