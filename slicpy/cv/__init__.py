"""Cross-validation by cluster."""
