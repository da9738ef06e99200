"""Model files: what they hold, in each version, apart from the classes that use them."""
