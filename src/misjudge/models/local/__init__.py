"""Hugging Face models run in this process. All but `training.recipe` needs the `local` extra."""
