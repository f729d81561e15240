"""ReaSCAN (Wu et al. 2021): gSCAN with relative clauses. Its examples are held and played as gSCAN's are."""
