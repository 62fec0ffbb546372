"""Telling patients from controls, and placing new subjects among them."""
