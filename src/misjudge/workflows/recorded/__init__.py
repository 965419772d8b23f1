"""The commands that work on recorded verdicts, and make no calls."""
