"""Runs, their folders, and studies of many runs."""
