"""How a study gets done: stages, the store, the queue and the workers."""
