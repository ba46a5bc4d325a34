"""The ledger, and the rules that keep repeated releases safe. See docs/privacy.md."""
