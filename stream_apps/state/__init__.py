"""What is kept on the state and sample topics, and how it is written and read back."""
