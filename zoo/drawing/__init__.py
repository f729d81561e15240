"""Pictures of episodes and of learning curves, and the window in which a person plays."""
