"""Self-contained HTML reports: one file each, with no scripts and no outside hosts."""
