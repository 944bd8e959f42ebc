"""The arithmetic of derived weights. Each tensor reads only the inputs that a box needs."""
