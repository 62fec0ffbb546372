"""What the group level's steps share."""
