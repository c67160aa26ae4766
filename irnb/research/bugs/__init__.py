"""Finding, blaming and reducing miscompilations."""
