"""Pure numerics: arrays in, estimates out. `docs/methods.md` gives the methods."""
