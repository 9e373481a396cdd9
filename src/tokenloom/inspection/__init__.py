"""What `tokenloom peek` and `tokenloom stats` find out, and how they show it."""
