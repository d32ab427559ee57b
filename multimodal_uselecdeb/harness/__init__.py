"""Tasks, the model protocol, runs, scores and the leaderboard. Models are named by string only."""
