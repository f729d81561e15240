"""Auxiliary losses: further terms of any learner's loss. Each is one file."""
