"""Take in the labels that come back."""
