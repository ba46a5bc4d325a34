"""PostgreSQL plumbing shared by the ledger, the warehouse and the demo."""
