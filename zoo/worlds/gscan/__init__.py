"""The gSCAN benchmark (Ruis et al. 2020): its rules, its files and a generator."""
