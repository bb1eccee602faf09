"""What joins us to other frameworks. Use it through `mindrecord.run`, `mindrecord.torch` and `mindrecord.ray`."""
