"""Life after release: an alarm for when new rows refute a certificate."""
