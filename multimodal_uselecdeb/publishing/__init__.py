"""What leaves the machine: the leaderboard's page and the dataset's export."""
