"""Works out where each save lies on the counter under which a scalar was logged."""
