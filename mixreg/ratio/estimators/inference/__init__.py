"""What is asked of two samples and their ratio: balance, tests, changed columns and means."""
