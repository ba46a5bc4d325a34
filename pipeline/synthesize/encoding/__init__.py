"""Tables to the codes that models learn and back. Rare values are lost here, on purpose."""
