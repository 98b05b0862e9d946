"""Long-lived RQ workers. They read and write artifacts, and never open the ledger."""
