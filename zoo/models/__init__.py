"""Assemblies that only connect the parts they are handed."""
