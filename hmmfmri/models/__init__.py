"""What each --model is, what it sees, and how it is fitted to a cohort."""
