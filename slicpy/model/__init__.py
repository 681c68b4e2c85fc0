"""The model graph: named statements over untyped expressions, and the values bound to them."""
