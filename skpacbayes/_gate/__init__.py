"""What may be issued: the estimators around a fit, searches, steps, copies, time, seen rows."""
