"""The converters of ``mindspore.mindrecord.tools``. They need no pandas, OpenCV or TensorFlow."""
