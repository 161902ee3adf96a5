"""The experiments of Ekman (2017), and our forest on the same rows."""
