"""Statistics, differences and pictures of one tensor or a pair."""
