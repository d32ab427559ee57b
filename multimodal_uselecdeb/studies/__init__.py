"""The papers' studies and the search for settings: what to run, and the tables and plots of it."""
