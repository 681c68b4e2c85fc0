"""The built-in families. Names, argument order and parameterisations are Stan's."""
