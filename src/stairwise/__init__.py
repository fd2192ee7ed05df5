"""Get a robot policy that generalises out of the fewest demonstrations."""
