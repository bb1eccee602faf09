"""What every other module may use. Importing it makes the extension ready."""

from . import extension

extension.prepare()
