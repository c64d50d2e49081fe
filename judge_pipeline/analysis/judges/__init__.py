"""These figures say how far a judge can be trusted."""
