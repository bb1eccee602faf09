"""What stands behind `mindrecord.torch`."""
