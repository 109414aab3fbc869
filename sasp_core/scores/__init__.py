"""From predictions to scores, their intervals, and the slices on which a model fails."""
