"""What a linear model's tight certificate rests on, beyond the core. It trusts no solver."""
