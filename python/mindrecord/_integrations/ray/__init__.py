"""What stands behind `mindrecord.ray`."""
