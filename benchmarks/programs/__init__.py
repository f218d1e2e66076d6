"""The code under measurement, and the programs that the groups start."""
