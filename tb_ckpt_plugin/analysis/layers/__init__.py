"""A model as a whole: its repeated layers, and figures rolled up by component and by layer."""
