"""The registered baselines and the training engine."""
