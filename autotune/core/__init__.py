"""Number types, the op schema, search spaces, the machine and stored records."""
