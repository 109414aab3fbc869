"""Reasons for images to stay together: neighbours, pixel overlap, the spanning forest, domains."""
