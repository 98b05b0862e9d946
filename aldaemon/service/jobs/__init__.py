"""Getting jobs done: the queues, the workers and the private Redis server."""
