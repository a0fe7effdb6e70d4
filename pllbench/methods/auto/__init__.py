"""`auto`, and the members of its portfolio that are no methods by themselves."""
