"""What a table is still good for after anonymization or synthesis."""
