"""Taking annotations from the folder, the stream and the tool into the ledger."""
