"""scikit-learn estimators that come with a certified risk."""
