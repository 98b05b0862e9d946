"""Reading and writing aldaemon's own pools, annotations, batches and exports."""
