"""From records to items and annotations."""
