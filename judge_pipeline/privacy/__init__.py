"""Take text out of everything that a project keeps: by a new pattern, on request, or for its age."""
