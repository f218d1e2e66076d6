"""What a worker may reach, and having the kernel enforce it."""
