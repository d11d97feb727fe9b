"""The best scores of a loss that has no closed form, found numerically."""
