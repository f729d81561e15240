"""Speed and memory, each measured against a plain alternative within one run."""
