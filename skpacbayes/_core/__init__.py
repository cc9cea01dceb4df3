"""All that the truth of any certificate rests on, apart from the inequalities."""
