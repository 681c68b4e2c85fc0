"""The `slicpy` command: `arguments` reads its line, `commands` does the work, `main` reports."""
