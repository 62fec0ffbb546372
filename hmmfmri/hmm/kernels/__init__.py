"""Compiled inner loops, and the vector type that they are written with."""
