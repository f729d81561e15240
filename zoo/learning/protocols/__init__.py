"""How a model meets gSCAN: what it sees, what it learns from, and how its output becomes tokens."""
