"""Fine-tuning of a local model. All but `recipe` needs the `train` extra."""
