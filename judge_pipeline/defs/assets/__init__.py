"""These are the assets, with one module for each part of the chain. The work itself is done by the stages."""
