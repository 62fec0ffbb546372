"""Whether the states themselves differ between subjects: their activity and connectivity."""
