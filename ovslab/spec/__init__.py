"""What users write: experiments and topologies, read with file and line kept for errors."""
