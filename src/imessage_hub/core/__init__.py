"""What every room shares: the domain model, errors, settings, state and grants."""
