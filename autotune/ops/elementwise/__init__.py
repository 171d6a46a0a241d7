"""Functions, expressions, batch norm and conversions: one loop over the elements."""
