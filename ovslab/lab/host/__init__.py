"""What this machine is, and what its kernel lets a lab do."""
