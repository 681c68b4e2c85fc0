"""What users write: blocks, distributions, functions and edits."""
