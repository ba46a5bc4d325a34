"""The compiled core of Mondrian. It sees only numbers, and allocates nothing itself."""
