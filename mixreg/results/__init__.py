"""What every result has: a summary, figures, a report and a file."""
