"""BabyAI: the levels and the bot of the `minigrid` package."""
