"""Tables, tests and charts, made from the records of runs."""
