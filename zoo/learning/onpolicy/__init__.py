"""Tianshou policies, collectors and algorithms that train on sequences, and so can train a memory."""
