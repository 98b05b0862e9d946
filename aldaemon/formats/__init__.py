"""Files and tool payloads, to and from items and annotations."""
