"""A model as text: `printing` writes it, `syntax` and `reading` turn it back into expressions."""
