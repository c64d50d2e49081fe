"""Learn from earlier labels which traces people are likely to fail, to stratify the next audit by."""
