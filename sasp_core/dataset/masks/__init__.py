"""Masks: telling them from pictures, and reading their legends and regions."""
