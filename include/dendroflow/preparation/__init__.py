"""Turns a table into features: a plan is fitted on a sample, and applied to any rows."""
