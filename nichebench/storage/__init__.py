"""The schema of the stored files, their migrations, baselines and history."""
